# Of one claim's two requests only one is a GPU, and the probe gets that one.
rules: [visible-devices, runtime-class, probe]
facts:
  claim_templates:
    both:
      nic: [nic.example.com]
      gpu: [gpu.nvidia.com]
pod:
  metadata: {name: example}
  spec:
    resourceClaims:
    - {name: both, resourceClaimTemplateName: both}
    containers:
    - name: network
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        claims:
        - {name: both, request: nic}
    - name: train
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        claims:
        - {name: both, request: gpu}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: runtime-class-not-needed
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod's GPUs come from DRA, which needs no runtime class
- code: probe-init
  severity: info
  pointer: /spec/containers/1
  message: nothing checks that the GPU of container "train" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"claims": [{"name": "both", "request": "gpu"}]}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
