# Our class would hand the helper every GPU, so it is voided.
rules: [visible-devices, runtime-class]
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
      - {name: exporter, image: cuda}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-void
  severity: info
  pointer: /spec/containers/1
  message: container "exporter" is allocated no GPU, but a CUDA image would get them all; set NVIDIA_VISIBLE_DEVICES=void
- code: runtime-class-missing
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names no runtime class; set "nvidia"
denied: false
changes:
- {"field": "runtimeClassName", "now": "nvidia"}
- {"container": "exporter", "field": "env", "now": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}}
