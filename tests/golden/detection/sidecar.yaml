# A sidecar's GPU counts, and the probe goes before it.
rules: [visible-devices, runtime-class, probe]
config: {probe: {placement: init}}
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    initContainers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
      restartPolicy: Always
    containers:
    - name: helper
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-void
  severity: info
  pointer: /spec/containers/0
  message: container "helper" is allocated no GPU, but a CUDA image would get them all; set NVIDIA_VISIBLE_DEVICES=void
- code: runtime-class-missing
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names no runtime class; set "nvidia"
- code: probe-init
  severity: info
  pointer: /spec/initContainers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1}}}}
- {"field": "runtimeClassName", "now": "nvidia"}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "helper", "field": "env", "now": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}}
