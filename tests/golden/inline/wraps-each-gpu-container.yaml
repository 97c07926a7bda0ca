# Every GPU container with a command is wrapped. Delivery copies the first one's resources, bar the GPU.
rules: [visible-devices, runtime-class, tolerations, driver-capabilities, shared-memory, probe]
whole: true
config: {probe: {placement: inline}}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        command: [python, --, $(SCRIPT)]
        terminationMessagePath: /tmp/last-words
        resources: {limits: {nvidia.com/gpu: 1, cpu: 2, memory: 1Gi}}
      - {name: evaluate, image: cuda, command: [evaluate], resources: {limits: {nvidia.com/gpu: 1}}}
      - {name: upload, image: cuda, command: [upload]}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-void
  severity: info
  pointer: /spec/containers/2
  message: container "upload" is allocated no GPU, but a CUDA image would get them all; set NVIDIA_VISIBLE_DEVICES=void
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
- code: capabilities-missing
  severity: info
  pointer: /spec/containers/1
  message: container "evaluate" does not set NVIDIA_DRIVER_CAPABILITIES; set "compute,utility,video,graphics"
- code: shared-memory-small
  severity: warning
  pointer: /spec/containers/0
  message: 'the pod has 2 GPUs but the default /dev/shm of 64 MiB, which is too small for NCCL; mount an emptyDir with medium: Memory there'
- code: probe-inline
  severity: info
  pointer: /spec/containers/0/command
  message: nothing checks that the GPU of container "train" works; wrapped its command in the probe
- code: probe-inline
  severity: info
  pointer: /spec/containers/1/command
  message: nothing checks that the GPU of container "evaluate" works; wrapped its command in the probe
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
patch:
- {"op": "add", "path": "/spec/containers/2/env", "value": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]}
- {"op": "add", "path": "/spec/runtimeClassName", "value": "nvidia"}
- {"op": "add", "path": "/spec/tolerations", "value": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]}
- {"op": "add", "path": "/spec/containers/0/env", "value": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}]}
- {"op": "add", "path": "/spec/containers/1/env", "value": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}]}
- {"op": "add", "path": "/spec/volumes", "value": [{"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}]}
- {"op": "add", "path": "/spec/containers/0/volumeMounts", "value": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}]}
- {"op": "add", "path": "/spec/containers/0/command", "value": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "fail", "--termination-log", "/tmp/last-words", "--", "python", "--", "$(SCRIPT)"]}
- {"op": "add", "path": "/spec/containers/1/volumeMounts", "value": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}]}
- {"op": "add", "path": "/spec/containers/1/command", "value": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "evaluate"]}
- {"op": "add", "path": "/spec/volumes/-", "value": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"op": "add", "path": "/spec/initContainers", "value": [{"name": "cuda-probe", "image": "example.com/probe:1", "imagePullPolicy": "IfNotPresent", "command": ["python", "-m", "webhook.probe"], "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}], "resources": {"limits": {"cpu": 2, "memory": "1Gi"}}, "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}, "volumeMounts": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission"}, {"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}]}
- {"op": "add", "path": "/metadata/labels", "value": {"gpu-admission/mutated": "true"}}
- {"op": "add", "path": "/metadata/annotations", "value": {"gpu-admission/changes": "{\"changes\":[{\"container\":\"upload\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_VISIBLE_DEVICES\",\"value\":\"void\"}},{\"field\":\"runtimeClassName\",\"set\":\"nvidia\"},{\"field\":\"tolerations\",\"set\":{\"key\":\"nvidia.com/gpu\",\"operator\":\"Exists\",\"effect\":\"NoSchedule\"}},{\"container\":\"train\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_DRIVER_CAPABILITIES\",\"value\":\"compute,utility,video,graphics\"}},{\"container\":\"evaluate\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_DRIVER_CAPABILITIES\",\"value\":\"compute,utility,video,graphics\"}},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-files\"}},{\"container\":\"train\",\"field\":\"volumeMounts\",\"set\":{\"name\":\"cuda-probe-files\",\"mountPath\":\"/.gpu-admission\",\"readOnly\":true}},{\"container\":\"train\",\"field\":\"command\",\"set\":[\"/.gpu-admission/launch\"]},{\"container\":\"evaluate\",\"field\":\"volumeMounts\",\"set\":{\"name\":\"cuda-probe-files\",\"mountPath\":\"/.gpu-admission\",\"readOnly\":true}},{\"container\":\"evaluate\",\"field\":\"command\",\"set\":[\"/.gpu-admission/launch\"]},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-no-token\"}},{\"field\":\"initContainers\",\"set\":{\"name\":\"cuda-probe\",\"image\":\"example.com/probe:1\"}}],\"note\":\"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers\"}"}}
- {"op": "add", "path": "/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict-local-volumes", "value": "cuda-probe-files"}
