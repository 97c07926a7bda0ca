# An init container's ephemeral-storage limit can be the whole pod's.
rules: [probe]
pod:
  metadata: {name: pod}
  spec:
    initContainers: [{name: fetch, image: curl, resources: {limits: {ephemeral-storage: 900Mi}}}]
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
        command: [train]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-low-storage
  severity: info
  pointer: /spec/containers/0
  message: 'no probe in container "train": the pod''s ephemeral-storage limit is under 1Gi, and the probe''s files could push it over'
denied: false
changes: []
