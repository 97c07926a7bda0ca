# A postStart hook may need the workload, which the probe would delay.
rules: [probe]
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
        command: [train]
        lifecycle: {postStart: {httpGet: {port: 80}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-post-start-hook
  severity: info
  pointer: /spec/containers/0/lifecycle/postStart
  message: 'no probe: container "train" has a postStart hook, which may fail if the workload starts late; do that work in the container''s command'
denied: false
changes: []
