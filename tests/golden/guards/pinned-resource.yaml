# Under hide, a resource that the pinned node lacks spares nothing, not even the probe.
rules: [visible-devices, probe, advice]
config: {probe: {placement: init}, unrequestedGpus: hide}
facts:
  nodes:
    a:
      resources: [nvidia.com/gpu]
      labels: {}
pod:
  metadata: {name: example}
  spec:
    nodeName: a
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits: {nvidia.com/mig-1g.5gb: 1}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-void
  severity: info
  pointer: /spec/containers/0
  message: container "app" is allocated no GPU, but a CUDA image would get them all; set NVIDIA_VISIBLE_DEVICES=void
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
- code: probe-warns-only
  severity: info
  pointer: /spec/containers/0
  message: container "app" may be allocated no GPU, so a failed probe only warns
- code: node-lacks-gpu
  severity: warning
  pointer: /spec/nodeName
  message: the pod is pinned to the node "a", which offers no nvidia.com/mig-1g.5gb, so it will be allocated no GPU; name a GPU node, or leave the choice to the scheduler
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "warn", "--termination-log", "/dev/termination-log"], "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}, {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}, {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}], "resources": {"limits": {"nvidia.com/mig-1g.5gb": 1}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "app", "field": "env", "now": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}}
