# Where the default runtime is not NVIDIA's, the class is what would turn a kept `all` into every GPU.
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        args: ["--gpus=$(NVIDIA_VISIBLE_DEVICES)"]
        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
        resources: {limits: {nvidia.com/gpu: 1}}
config: {probe: {placement: none}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-referenced
  severity: warning
  pointer: /spec/containers/0/env/0
  message: container "train" refers to $(NVIDIA_VISIBLE_DEVICES); left the variable alone, so it may see GPUs that it did not ask for
- code: runtime-class-would-widen
  severity: warning
  pointer: /spec/containers/0/env/0
  message: 'did not set the runtime class "nvidia": it would give container "train" the GPUs in its NVIDIA_VISIBLE_DEVICES instead of those that it asked for; remove the variable, or set the class in the pod'
- code: toleration-missing
  severity: info
  pointer: /spec/tolerations
  message: the pod does not tolerate the taint nvidia.com/gpu; added the toleration
- code: capabilities-missing
  severity: info
  pointer: /spec/containers/0
  message: container "train" does not set NVIDIA_DRIVER_CAPABILITIES; set "compute,utility,video,graphics"
- code: probe-off
  severity: info
  pointer: /spec/containers/0
  message: the probe's placement is none, so nothing checks the GPU
denied: false
patch:
- {"op": "add", "path": "/spec/tolerations", "value": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]}
- {"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}}
- {"op": "add", "path": "/metadata/labels", "value": {"gpu-admission/mutated": "true"}}
- {"op": "add", "path": "/metadata/annotations", "value": {"gpu-admission/changes": "{\"changes\":[{\"field\":\"tolerations\",\"set\":{\"key\":\"nvidia.com/gpu\",\"operator\":\"Exists\",\"effect\":\"NoSchedule\"}},{\"container\":\"train\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_DRIVER_CAPABILITIES\",\"value\":\"compute,utility,video,graphics\"}}],\"note\":\"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers\"}"}}
