# With a DRA claim alone the init container runs the kernel, and holds no device plugin's resource.
rules: [probe]
facts: {limit_ranges: [], claims: {one: [gpu.nvidia.com]}}
pod:
  metadata: {name: pod}
  spec:
    resourceClaims: [{name: gpu, resourceClaimName: one}]
    containers:
      - name: train
        image: cuda
        resources: {claims: [{name: gpu}], limits: {rdma/hca: 1, cpu: '8', memory: 64Gi}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "train" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"cpu": "500m", "memory": "2Gi"}, "claims": [{"name": "gpu"}]}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
