# The author's own volume has our name and our path, so ours gets others.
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
- code: runtime-class-missing
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names no runtime class; set "nvidia"
- code: toleration-missing
  severity: info
  pointer: /spec/tolerations
  message: the pod does not tolerate the taint nvidia.com/gpu; added the toleration
- code: capabilities-missing
  severity: info
  pointer: /spec/containers/0
  message: container "train" does not set NVIDIA_DRIVER_CAPABILITIES; set "compute,utility,video,graphics"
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
- {"op": "add", "path": "/spec/runtimeClassName", "value": "nvidia"}
- {"op": "add", "path": "/spec/tolerations", "value": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]}
- {"op": "add", "path": "/spec/containers/0/env", "value": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}]}
- {"op": "add", "path": "/spec/volumes/-", "value": {"name": "cuda-probe-files-2", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": {"name": "cuda-probe-files-2", "mountPath": "/.gpu-admission-2", "readOnly": true}}
- {"op": "add", "path": "/spec/containers/0/command", "value": ["/.gpu-admission-2/launch", "--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "train"]}
- {"op": "add", "path": "/spec/volumes/-", "value": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"op": "add", "path": "/spec/initContainers", "value": [{"name": "cuda-probe", "image": "localhost/gpu-admission:0.1.0", "imagePullPolicy": "IfNotPresent", "command": ["python", "-m", "webhook.probe"], "args": ["--deliver-only", "--deliver-to", "/.gpu-admission-2"], "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}], "resources": {}, "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}, "volumeMounts": [{"name": "cuda-probe-files-2", "mountPath": "/.gpu-admission-2"}, {"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}]}
- {"op": "add", "path": "/metadata/labels", "value": {"gpu-admission/mutated": "true"}}
- {"op": "add", "path": "/metadata/annotations", "value": {"gpu-admission/changes": "{\"changes\":[{\"field\":\"runtimeClassName\",\"set\":\"nvidia\"},{\"field\":\"tolerations\",\"set\":{\"key\":\"nvidia.com/gpu\",\"operator\":\"Exists\",\"effect\":\"NoSchedule\"}},{\"container\":\"train\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_DRIVER_CAPABILITIES\",\"value\":\"compute,utility,video,graphics\"}},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-files-2\"}},{\"container\":\"train\",\"field\":\"volumeMounts\",\"set\":{\"name\":\"cuda-probe-files-2\",\"mountPath\":\"/.gpu-admission-2\",\"readOnly\":true}},{\"container\":\"train\",\"field\":\"command\",\"set\":[\"/.gpu-admission-2/launch\"]},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-no-token\"}},{\"field\":\"initContainers\",\"set\":{\"name\":\"cuda-probe\"}}],\"note\":\"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers\"}"}}
