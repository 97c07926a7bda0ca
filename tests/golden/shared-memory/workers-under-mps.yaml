# The advice would break MPS.
rules: [shared-memory]
facts:
  nodes:
    a: {resources: [nvidia.com/gpu], labels: {nvidia.com/gpu.sharing-strategy: mps}}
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
findings: []
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
