# A request that would settle for another vendor's GPU only warns inline too.
rules: [probe]
facts:
  claim_templates:
    both:
      gpu: [gpu.nvidia.com, gpu.amd.com]
pod:
  metadata:
    name: example
    annotations: {gpu-admission/probe: inline}
  spec:
    resourceClaims:
    - {name: both, resourceClaimTemplateName: both}
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        claims:
        - {name: both}
      command: [train]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-inline
  severity: info
  pointer: /spec/containers/0/command
  message: nothing checks that the GPU of container "app" works; wrapped its command in the probe
- code: probe-warns-only
  severity: info
  pointer: /spec/containers/0
  message: container "app" has a claim that may be given a device other than an NVIDIA GPU, so a failed probe only warns
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "app", "field": "command", "was": ["train"], "now": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "warn", "--termination-log", "/dev/termination-log", "--", "train"]}
- {"container": "app", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
