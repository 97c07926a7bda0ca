# The author's own volume has our name and our path, so ours gets others.
rules: [probe]
config: {probe: {placement: inline}}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod}
  spec:
    volumes: [{name: cuda-probe-files, emptyDir: {}}]
    containers:
      - name: train
        image: cuda
        command: [train]
        volumeMounts: [{name: cuda-probe-files, mountPath: /.gpu-admission}]
        resources: {limits: {nvidia.com/gpu: 1}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-inline
  severity: info
  pointer: /spec/containers/0/command
  message: nothing checks that the GPU of container "train" works; wrapped its command in the probe
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission-2"], "resources": {}, "volumeMounts": [{"name": "cuda-probe-files-2", "mountPath": "/.gpu-admission-2"}, {"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}}
- {"field": "volumes", "now": {"name": "cuda-probe-files-2", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "train", "field": "command", "was": ["train"], "now": ["/.gpu-admission-2/launch", "--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "train"]}
- {"container": "train", "field": "volumeMounts", "now": {"name": "cuda-probe-files-2", "mountPath": "/.gpu-admission-2", "readOnly": true}}
