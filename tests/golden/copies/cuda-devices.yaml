# `all` is never put back, so neither is the index that needed it.
rules: [visible-devices]
pod:
  metadata:
    name: pod
    annotations:
      gpu-admission/skip: visible-devices
      gpu-admission/changes: >-
        {"changes": [{"container": "train", "field": "env", "was": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}},
        {"container": "train", "field": "env", "was": {"name": "CUDA_VISIBLE_DEVICES", "value": "3"}}]}
  spec:
    containers:
      - {name: train, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: rule-skipped
  severity: info
  pointer: /metadata/annotations/gpu-admission~1skip
  message: the annotation gpu-admission/skip turns off visible-devices
denied: false
changes: []
