# Nor is it voided when the pod skips the class.
rules: [visible-devices, runtime-class]
pod:
  metadata: {name: pod, annotations: {gpu-admission/skip: runtime-class}}
  spec:
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
      - {name: exporter, image: cuda}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: rule-skipped
  severity: info
  pointer: /metadata/annotations/gpu-admission~1skip
  message: the annotation gpu-admission/skip turns off runtime-class
denied: false
changes: []
