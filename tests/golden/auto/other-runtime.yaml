# Under Kata or gVisor nothing is wrapped.
rules: [probe]
pod:
  metadata: {name: pod}
  spec:
    runtimeClassName: kata
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
        command: [train]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-other-runtime
  severity: info
  pointer: /spec/runtimeClassName
  message: 'no probe in container "train": the runtime class "kata" has its own ways of passing a GPU in; annotate the pod with gpu-admission/probe: init for a probe that only warns'
denied: false
changes: []
