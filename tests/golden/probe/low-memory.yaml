# The probe stays out of a limit that could not hold it.
rules: [probe]
config: {probe: {placement: init}}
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
          memory: 64Mi
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-low-memory
  severity: info
  pointer: /spec/containers/0
  message: 'no probe: the memory limit of container "app" is under the 256Mi that it may need'
denied: false
changes: []
