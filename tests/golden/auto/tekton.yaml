# Later Tekton steps wait for this one's entrypoint, so it must start.
rules: [probe]
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
        command: [/tekton/bin/entrypoint]
        args: [-entrypoint, train]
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
  message: container "train" is a Tekton step, which the later steps would wait for without end, so a failed probe only warns
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "train", "field": "command", "was": ["/tekton/bin/entrypoint"], "now": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "warn", "--termination-log", "/dev/termination-log", "--", "/tekton/bin/entrypoint"]}
- {"container": "train", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
