# Without podOverrides, it cannot.
rules: [probe]
config:
  probe: {watch: true}
  podOverrides: false
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod, annotations: {gpu-admission/watch: "false"}}
  spec:
    containers:
      - {name: train, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: annotation-ignored
  severity: warning
  pointer: /metadata/annotations/gpu-admission~1watch
  message: 'the annotation gpu-admission/watch has no effect here, since the cluster''s config sets podOverrides: false; remove it'
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "train" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: watch-added
  severity: info
  pointer: /spec/containers/0
  message: nothing would notice if container "train" lost its GPU; added a livenessProbe that reopens it
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "train", "field": "env", "now": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 120 --on-failure fail --termination-log /dev/termination-log"}}
- {"container": "train", "field": "env", "now": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"container": "train", "field": "livenessProbe", "now": {"exec": {"command": ["/.gpu-admission/launch", "--watch"]}, "timeoutSeconds": 30, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 2}}
- {"container": "train", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
