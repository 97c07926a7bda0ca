# Our volume joins those that the author lets the cluster autoscaler discard.
rules: [probe]
whole: true
pod:
  metadata: {name: pod, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: scratch}}
  spec:
    volumes: [{name: scratch, emptyDir: {}}]
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
        command: [train]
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
patch:
- {"op": "add", "path": "/spec/volumes/-", "value": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"op": "add", "path": "/spec/containers/0/volumeMounts", "value": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}]}
- {"op": "add", "path": "/spec/containers/0/command", "value": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "train"]}
- {"op": "add", "path": "/spec/volumes/-", "value": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"op": "add", "path": "/spec/initContainers", "value": [{"name": "cuda-probe", "image": "example.com/probe:1", "imagePullPolicy": "IfNotPresent", "command": ["python", "-m", "webhook.probe"], "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}], "resources": {}, "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}, "volumeMounts": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission"}, {"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}]}
- {"op": "add", "path": "/metadata/labels", "value": {"gpu-admission/mutated": "true"}}
- {"op": "add", "path": "/metadata/annotations/gpu-admission~1changes", "value": "{\"changes\":[{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-files\"}},{\"container\":\"train\",\"field\":\"volumeMounts\",\"set\":{\"name\":\"cuda-probe-files\",\"mountPath\":\"/.gpu-admission\",\"readOnly\":true}},{\"container\":\"train\",\"field\":\"command\",\"set\":[\"/.gpu-admission/launch\"]},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-no-token\"}},{\"field\":\"initContainers\",\"set\":{\"name\":\"cuda-probe\",\"image\":\"example.com/probe:1\"}}],\"note\":\"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers\"}"}
- {"op": "add", "path": "/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict-local-volumes", "value": "scratch,cuda-probe-files"}
