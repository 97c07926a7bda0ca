# The probe copies the largest container: whole GPUs first, the first on a tie.
rules: [probe]
config: {probe: {placement: init}}
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    containers:
    - name: slices
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu.shared: 4
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
          memory: 1Gi
    - name: tie
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-init
  severity: info
  pointer: /spec/containers/1
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1, "memory": "1Gi"}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
