# A variable that another refers to is kept.
rules: [visible-devices]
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
          nvidia.com/gpu: 1
      env:
      - name: NVIDIA_VISIBLE_DEVICES
        value: all
      - name: GPUS
        value: $(NVIDIA_VISIBLE_DEVICES)
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-referenced
  severity: warning
  pointer: /spec/containers/0/env/0
  message: container "app" refers to $(NVIDIA_VISIBLE_DEVICES); left NVIDIA_VISIBLE_DEVICES alone, so it may see GPUs that it did not ask for; read the variable inside the container instead
denied: false
changes: []
