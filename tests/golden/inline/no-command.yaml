# With no command there is no probe, and never a fall back to init.
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod, annotations: {gpu-admission/probe: inline}}
  spec:
    containers:
      - {name: train, image: cuda, args: [--fast], resources: {limits: {nvidia.com/gpu: 1}}}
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
- code: probe-no-command
  severity: info
  pointer: /spec/containers/0
  message: 'no probe: container "train" states no command to wrap; copy its image''s entrypoint into `command`'
denied: false
patch:
- {"op": "add", "path": "/spec/runtimeClassName", "value": "nvidia"}
- {"op": "add", "path": "/spec/tolerations", "value": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]}
- {"op": "add", "path": "/spec/containers/0/env", "value": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}]}
- {"op": "add", "path": "/metadata/labels", "value": {"gpu-admission/mutated": "true"}}
- {"op": "add", "path": "/metadata/annotations/gpu-admission~1changes", "value": "{\"changes\":[{\"field\":\"runtimeClassName\",\"set\":\"nvidia\"},{\"field\":\"tolerations\",\"set\":{\"key\":\"nvidia.com/gpu\",\"operator\":\"Exists\",\"effect\":\"NoSchedule\"}},{\"container\":\"train\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_DRIVER_CAPABILITIES\",\"value\":\"compute,utility,video,graphics\"}}],\"note\":\"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers\"}"}
