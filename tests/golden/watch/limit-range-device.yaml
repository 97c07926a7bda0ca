# With no room for the init probe, only a container without devices could bring the watch's files.
rules: [probe]
config: {probe: {placement: init, watch: true}}
facts:
  limit_ranges:
    - {max: {nvidia.com/gpu: 2}}
pod:
  metadata: {name: pod}
  spec:
    containers:
      - {name: large, image: cuda, resources: {limits: {nvidia.com/gpu: 2, memory: 64Mi}}}
      - {name: small, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-gpu-by-default
  severity: warning
  pointer: /spec/containers/0
  message: 'no probe in container "large": the namespace''s LimitRange names a GPU or another device, which our init container must not hold; use the placement init'
- code: probe-gpu-by-default
  severity: warning
  pointer: /spec/containers/1
  message: 'no probe in container "small": the namespace''s LimitRange names a GPU or another device, which our init container must not hold; use the placement init'
- code: probe-low-memory
  severity: info
  pointer: /spec/containers/0
  message: 'no probe: the memory limit of container "large" is under the 256Mi that it may need'
denied: false
changes: []
