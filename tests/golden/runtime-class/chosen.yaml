# Kata is kept, gets no capabilities, and the probe only warns.
rules: [runtime-class, driver-capabilities, probe]
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    runtimeClassName: kata
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: runtime-class-chosen
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names the runtime class "kata" itself; kept it
- code: capabilities-other-runtime
  severity: info
  pointer: /spec/runtimeClassName
  message: the runtime class "kata" is not NVIDIA's and may refuse a capability; left NVIDIA_DRIVER_CAPABILITIES alone
- code: probe-other-runtime
  severity: info
  pointer: /spec/runtimeClassName
  message: 'no probe in container "app": the runtime class "kata" has its own ways of passing a GPU in; annotate the pod with gpu-admission/probe: init for a probe that only warns'
denied: false
changes: []
