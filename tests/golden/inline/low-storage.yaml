# The delivered files would count against this limit, and get the pod evicted.
rules: [probe]
config: {probe: {placement: inline}}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod}
  spec:
    containers:
      - {name: train, image: cuda, command: [train], resources: {limits: {nvidia.com/gpu: 1, ephemeral-storage: 10Mi}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-low-storage
  severity: info
  pointer: /spec/containers/0
  message: 'no probe in container "train": the pod''s ephemeral-storage limit is under 1Gi, and the probe''s files could push it over'
denied: false
changes: []
