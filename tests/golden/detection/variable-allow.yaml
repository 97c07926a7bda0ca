# The variable alone is kept under allow, with no probe.
rules: [visible-devices, runtime-class, probe]
config:
  probe: {placement: init}
  unrequestedGpus: allow
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      env:
      - name: NVIDIA_VISIBLE_DEVICES
        value: all
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: unrequested-gpus-allowed
  severity: info
  pointer: /spec/containers/0/env/0
  message: container "app" sets NVIDIA_VISIBLE_DEVICES and asks for no GPU, which the config allows; kept it
- code: runtime-class-missing
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names no runtime class; set "nvidia"
- code: probe-unrequested-gpu
  severity: info
  pointer: /spec/containers/0
  message: 'no probe: the pod requests no GPU that an init container could share'
denied: false
changes:
- {"field": "runtimeClassName", "now": "nvidia"}
