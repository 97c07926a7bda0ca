# The host's time zone holds no driver, so the probe can still fail the pod.
rules: [probe]
config: {probe: {placement: init}}
pod:
  metadata: {name: example}
  spec:
    volumes:
    - name: host
      hostPath: {path: /etc/localtime}
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
      - {name: host, mountPath: /etc/localtime}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
