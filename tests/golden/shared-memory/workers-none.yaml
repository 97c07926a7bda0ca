# With zero workers, nothing passes through /dev/shm.
rules: [shared-memory]
pod:
  metadata: {name: example}
  spec:
    containers:
    - name: app
      image: example.com/app:1
      resources:
        limits: {nvidia.com/gpu: 1}
      args: [train.py, --num-workers=0]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings: []
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
