# The pod selects a node without MPS.
rules: [shared-memory]
facts:
  nodes:
    a: {resources: [nvidia.com/gpu], labels: {nvidia.com/gpu.sharing-strategy: mps}}
    b: {resources: [nvidia.com/gpu], labels: {pool: whole}}
pod:
  metadata: {name: example}
  spec:
    nodeSelector: {pool: whole}
    volumes: [{name: shm, emptyDir: {medium: Memory}}]
    containers:
    - name: app
      image: example.com/app:1
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts: [{name: shm, mountPath: /dev/shm}]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings: []
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
