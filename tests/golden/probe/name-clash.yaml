# The author's container and volume keep their names.
rules: [probe]
config: {probe: {placement: init}}
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    volumes:
    - name: cuda-probe-no-token
      emptyDir: {}
    containers:
    - name: cuda-probe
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
  message: nothing checks that the GPU of container "cuda-probe" works; injected the init container "cuda-probe-2"
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe-2", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1}}, "volumeMounts": [{"name": "cuda-probe-no-token-2", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token-2", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
