# A ratio on a device refuses any container that does not ask for it, so no init container of ours may go in.
rules: [probe]
facts:
  limit_ranges:
    - {maxLimitRequestRatio: {nvidia.com/gpu: 1}}
pod:
  metadata: {name: pod}
  spec:
    containers:
      - {name: train, image: cuda, command: [train], resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-gpu-by-default
  severity: warning
  pointer: /spec/containers/0
  message: 'no probe in container "train": the namespace''s LimitRange names a GPU or another device, which our init container must not hold; use the placement init'
denied: false
changes: []
