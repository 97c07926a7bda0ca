# The pod is pinned to a node with no GPU.
rules: [probe, advice]
facts:
  nodes:
    a:
      resources:
      - nvidia.com/gpu
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    nodeName: b
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: probe-warns-only
  severity: info
  pointer: /spec/containers/0
  message: container "app" may be allocated no GPU, so a failed probe only warns
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
- code: node-lacks-gpu
  severity: warning
  pointer: /spec/nodeName
  message: the pod is pinned to the node "b", which offers no nvidia.com/gpu, so it will be allocated no GPU; name a GPU node, or leave the choice to the scheduler
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "app", "field": "env", "now": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 120 --on-failure warn --termination-log /dev/termination-log"}}
- {"container": "app", "field": "env", "now": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"container": "app", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
