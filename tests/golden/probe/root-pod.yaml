# The probe does not inherit uid 0.
rules: [probe]
config: {probe: {placement: init}}
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    securityContext:
      runAsUser: 0
    automountServiceAccountToken: false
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
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1}}, "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true, "runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}}, "volumeMounts": null}}
