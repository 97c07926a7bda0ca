# The delivering container holds no device of any kind.
rules: [probe]
pod:
  metadata:
    name: example
    annotations: {gpu-admission/probe: inline}
  spec:
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits: {nvidia.com/gpu: 1, vpc.amazonaws.com/efa: 1, rdma/hca: 1, hugepages-2Mi: 4Mi, memory: 1Gi}
      command: [train]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-inline
  severity: info
  pointer: /spec/containers/0/command
  message: nothing checks that the GPU of container "app" works; wrapped its command in the probe
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {"limits": {"hugepages-2Mi": "4Mi", "memory": "1Gi"}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "app", "field": "command", "was": ["train"], "now": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "train"]}
- {"container": "app", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
