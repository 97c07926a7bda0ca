# The config shapes the probe.
rules: [probe]
config:
  probe:
    placement: init
    image: example.com/probe:1
    imagePullSecrets:
    - pull
    onFailure: warn
    timeoutSeconds: 30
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
          nvidia.com/gpu: 1
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "imagePullSecrets", "now": {"name": "pull"}}
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "30", "--on-failure", "warn", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
