# `mount` says that it skips a pod with one GPU.
rules: [shared-memory]
config: {sharedMemory: mount}
pod:
  metadata: {name: example}
  spec:
    containers:
    - name: app
      image: example.com/app:1
      resources:
        limits: {nvidia.com/gpu: 1}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: shared-memory-one-gpu
  severity: info
  pointer: /spec/containers/0
  message: 'sharedMemory: mount skips a pod with one GPU, so its /dev/shm is 64 MiB, which data loaders can overflow; if it uses them, and not MPS, mount an emptyDir with medium: Memory there'
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
