# A sharing layer keeps its device list, and no init container asks for its GPU.
rules: [visible-devices, runtime-class, probe]
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          aliyun.com/gpu-mem: 4
      env:
      - name: NVIDIA_VISIBLE_DEVICES
        value: '0'
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-sharing-layer
  severity: info
  pointer: /spec/containers/0/env/0
  message: a sharing layer gives container "app" its GPU; left NVIDIA_VISIBLE_DEVICES to it
- code: runtime-class-would-widen
  severity: warning
  pointer: /spec/containers/0/env/0
  message: 'did not set the runtime class "nvidia": it would give container "app" the GPUs in its NVIDIA_VISIBLE_DEVICES instead of those that it asked for; remove the variable, or set the class in the pod'
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "app", "field": "env", "now": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 120 --on-failure fail --termination-log /dev/termination-log"}}
- {"container": "app", "field": "env", "now": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"container": "app", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
