# One helper rules the class out, so the other is left alone too.
rules: [visible-devices, runtime-class]
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
      - {name: exporter, image: cuda}
      - {name: monitor, image: cuda, env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: unrequested-gpus
  severity: warning
  pointer: /spec/containers/2/env/0
  message: container "monitor" sets NVIDIA_VISIBLE_DEVICES but is allocated no GPU, so the scheduler does not know that it uses one; request a GPU resource
- code: runtime-class-would-expose
  severity: warning
  pointer: /spec/containers/2
  message: 'did not set the runtime class "nvidia": it could hand GPUs to container "monitor", which is allocated none; give that one NVIDIA_VISIBLE_DEVICES=void, or set the class in the pod'
denied: false
changes: []
