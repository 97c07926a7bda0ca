# A privileged container sees every GPU of its node, and must not be failed for a neighbour's.
rules: [probe]
pod:
  metadata: {name: pod, annotations: {gpu-admission/probe: inline}}
  spec:
    containers:
      - name: train
        image: cuda
        command: [train]
        securityContext: {privileged: true}
        resources: {limits: {nvidia.com/gpu: 1}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-inline
  severity: info
  pointer: /spec/containers/0/command
  message: nothing checks that the GPU of container "train" works; wrapped its command in the probe
- code: probe-warns-only
  severity: info
  pointer: /spec/containers/0
  message: container "train" is privileged, and sees its neighbours' GPUs too, so a failed probe only warns
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "train", "field": "command", "was": ["train"], "now": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "warn", "--termination-log", "/dev/termination-log", "--", "train"]}
- {"container": "train", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
