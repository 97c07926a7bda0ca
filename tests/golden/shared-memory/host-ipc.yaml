# The host's /dev/shm is left alone.
rules: [shared-memory]
config:
  sharedMemory: mount
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    hostIPC: true
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 2
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: shared-memory-present
  severity: info
  pointer: /spec/containers/0
  message: the pod has its own /dev/shm, by a mount or hostIPC; left it alone
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
