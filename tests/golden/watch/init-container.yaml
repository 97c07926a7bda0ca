# The API server refuses a health probe on a plain init container, so only the sidecar is watched.
rules: [probe]
config: {probe: {placement: init}}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod, annotations: {gpu-admission/watch: "true"}}
  spec:
    initContainers:
      - {name: warm-up, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}}
      - {name: sidecar, image: cuda, restartPolicy: Always, resources: {limits: {nvidia.com/gpu: 1}}}
    containers:
      - {name: app, image: web}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: watch-added
  severity: info
  pointer: /spec/initContainers/1
  message: nothing would notice if container "sidecar" lost its GPU; added a livenessProbe that reopens it
- code: probe-init
  severity: info
  pointer: /spec/initContainers/0
  message: nothing checks that the GPU of container "warm-up" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--deliver-to", "/.gpu-admission"], "resources": {"limits": {"nvidia.com/gpu": 1}}, "volumeMounts": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission"}, {"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "sidecar", "field": "livenessProbe", "now": {"exec": {"command": ["/.gpu-admission/launch", "--watch"]}, "timeoutSeconds": 30, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 2}}
- {"container": "sidecar", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
