# An LD_AUDIT that envFrom may hold is saved before ours replaces it.
rules: [probe]
pod:
  metadata: {name: pod, annotations: {gpu-admission/probe: inline}}
  spec:
    containers:
      - {name: train, image: cuda, envFrom: [{secretRef: {name: tokens}}], resources: {limits: {nvidia.com/gpu: 1}}}
      - {name: prefixed, image: cuda, envFrom: [{prefix: APP_, secretRef: {name: tokens}}], resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "train" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/1
  message: nothing checks that the GPU of container "prefixed" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "prefixed", "field": "env", "now": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 120 --on-failure fail --termination-log /dev/termination-log"}}
- {"container": "prefixed", "field": "env", "now": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"container": "prefixed", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
- {"container": "train", "field": "env", "now": {"name": "GPU_ADMISSION_LD_AUDIT", "value": "$(LD_AUDIT)"}}
- {"container": "train", "field": "env", "now": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 120 --on-failure fail --termination-log /dev/termination-log"}}
- {"container": "train", "field": "env", "now": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"container": "train", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
