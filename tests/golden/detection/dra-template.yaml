# A GPU claim template needs no runtime class.
rules: [visible-devices, runtime-class, probe]
facts:
  claim_templates:
    one:
    - gpu.nvidia.com
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    resourceClaims:
    - name: gpu
      resourceClaimTemplateName: one
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        claims:
        - name: gpu
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: runtime-class-not-needed
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod's GPUs come from DRA, which needs no runtime class
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"claims": [{"name": "gpu"}]}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
