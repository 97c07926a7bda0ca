# One GPU, and data loader workers.
rules: [shared-memory]
pod:
  metadata: {name: example}
  spec:
    containers:
    - name: app
      image: example.com/app:1
      resources:
        limits: {nvidia.com/gpu: 1}
      args: [train.py, --dataloader_num_workers, "8"]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: shared-memory-workers
  severity: warning
  pointer: /spec/containers/0
  message: 'container "app" starts data loader workers (num_workers 8), which pass batches through the default /dev/shm of 64 MiB, and die of a bus error when it is full; mount an emptyDir with medium: Memory there'
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
