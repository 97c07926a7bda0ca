# No volume hides the /dev/shm that MPS mounts.
rules: [shared-memory]
config: {sharedMemory: mount}
facts:
  nodes:
    a:
      resources: [nvidia.com/gpu]
      labels: {nvidia.com/gpu.sharing-strategy: mps}
    b:
      resources: [nvidia.com/gpu]
      labels: {pool: whole}
pod:
  metadata: {name: example}
  spec:
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits: {nvidia.com/gpu: 1}
    - name: second
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits: {nvidia.com/gpu: 1}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: shared-memory-mps
  severity: warning
  pointer: /spec/containers/0
  message: the pod may land on a node that shares GPUs through MPS, whose device plugin mounts /dev/shm itself; a volume there would hide that mount, so none was added; add one only if the pod selects other nodes
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
