# While the image strands pods in this namespace, new ones get neither probe nor watch.
rules: [probe]
config: {probe: {watch: true}}
facts: {open_breakers: [example.com/probe:1]}
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
        command: [train]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-breaker-open
  severity: warning
  pointer: /spec/containers/0
  message: 'no probe: the image "example.com/probe:1" has just failed to start in this namespace, and would keep this pod from running; have the cluster''s admin run `gpu-admission doctor`'
denied: false
changes: []
