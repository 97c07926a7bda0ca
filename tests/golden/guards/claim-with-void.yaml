# Void closes that, and does not hide the claim's GPU.
rules: [visible-devices, probe, advice]
config: {unrequestedGpus: hide}
facts:
  claims:
    later:
      gpu: [gpu.nvidia.com]
pod:
  metadata: {name: example}
  spec:
    resourceClaims:
    - {name: c, resourceClaimName: later}
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: void}
      resources:
        claims:
        - {name: c}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}, {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}, {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}], "resources": {"claims": [{"name": "c"}]}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
