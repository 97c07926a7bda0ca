# A driver can be mounted from any host path, so the probe only warns.
rules: [probe]
config: {probe: {placement: init}}
pod:
  metadata: {name: example}
  spec:
    volumes:
    - name: host
      hostPath: {path: /run/opengl-driver}
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts:
      - {name: host, mountPath: /driver}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
- code: probe-warns-only
  severity: info
  pointer: /spec/containers/0
  message: container "app" mounts a host path that may hold the driver, so a missing driver only warns
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "warn", "--termination-log", "/dev/termination-log"], "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}, {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}, {"name": "GPU_ADMISSION_EXCUSE", "value": "missing-driver"}], "resources": {"limits": {"nvidia.com/gpu": 1}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
