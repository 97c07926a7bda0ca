# A toleration of one value may be how the pod keeps to its team's nodes, so it is not widened.
rules: [tolerations]
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    tolerations:
    - key: nvidia.com/gpu
      value: present
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: toleration-narrower
  severity: info
  pointer: /spec/tolerations
  message: the pod tolerates nvidia.com/gpu only in part, which may be how it picks its nodes; added no toleration
denied: false
changes: []
