# Where we set no class, a helper keeps whatever it had. One that asks for 0 is still voided.
rules: [visible-devices, runtime-class]
facts: {}
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
      - {name: exporter, image: cuda}
      - {name: zero, image: cuda, resources: {limits: {nvidia.com/gpu: 0}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-void
  severity: info
  pointer: /spec/containers/2
  message: container "zero" is allocated no GPU, but a CUDA image would get them all; set NVIDIA_VISIBLE_DEVICES=void
- code: runtime-class-unknown
  severity: info
  pointer: /spec/runtimeClassName
  message: 'did not set the runtime class "nvidia": it is not known to exist, which is fine where the default runtime is NVIDIA''s or uses CDI'
denied: false
changes:
- {"container": "zero", "field": "env", "now": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}}
