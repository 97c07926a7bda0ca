# The author chose the class, so the helper's GPUs are none of our doing.
rules: [visible-devices, runtime-class]
pod:
  metadata: {name: pod}
  spec:
    runtimeClassName: nvidia
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
      - {name: exporter, image: cuda}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: runtime-class-chosen
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names the runtime class "nvidia" itself; kept it
denied: false
changes: []
