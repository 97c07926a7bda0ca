# Under restartPolicy Always the watch is a liveness probe. One init container both probes and delivers.
rules: [probe]
config: {probe: {placement: init}}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod, annotations: {gpu-admission/watch: "true"}}
  spec:
    containers:
      - {name: serve, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: watch-added
  severity: info
  pointer: /spec/containers/0
  message: nothing would notice if container "serve" lost its GPU; added a livenessProbe that reopens it
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "serve" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--deliver-to", "/.gpu-admission"], "resources": {"limits": {"nvidia.com/gpu": 1}}, "volumeMounts": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission"}, {"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "serve", "field": "livenessProbe", "now": {"exec": {"command": ["/.gpu-admission/launch", "--watch"]}, "timeoutSeconds": 30, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 2}}
- {"container": "serve", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
