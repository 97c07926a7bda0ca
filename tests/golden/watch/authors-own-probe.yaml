# The author's liveness probe stays, so nothing is delivered.
rules: [probe]
config: {probe: {placement: init}}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod, annotations: {gpu-admission/watch: "true"}}
  spec:
    containers:
      - {name: serve, image: cuda, livenessProbe: {tcpSocket: {port: 80}}, resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: watch-probe-taken
  severity: warning
  pointer: /spec/containers/0/livenessProbe
  message: 'no watch: container "serve" has a livenessProbe of its own; have that one open /dev/nvidiactl too'
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "serve" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
