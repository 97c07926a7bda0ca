# A pod that cannot land on the MPS node gets its volume.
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
    nodeSelector: {pool: whole}
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits: {nvidia.com/gpu: 2}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: shared-memory-mounted
  severity: info
  pointer: /spec/containers/0
  message: the pod has 2 GPUs but the default /dev/shm of 64 MiB, which is too small for NCCL; mounted a memory volume there
denied: false
changes:
- {"field": "volumes", "now": {"name": "gpu-shared-memory", "emptyDir": {"medium": "Memory"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "app", "field": "volumeMounts", "now": {"name": "gpu-shared-memory", "mountPath": "/dev/shm"}}
