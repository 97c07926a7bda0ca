# Two GPUs and the default /dev/shm draw a warning.
rules: [shared-memory]
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 2
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: shared-memory-small
  severity: warning
  pointer: /spec/containers/0
  message: 'the pod has 2 GPUs but the default /dev/shm of 64 MiB, which is too small for NCCL; mount an emptyDir with medium: Memory there'
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
