# The pod cannot land on that node, and a node that reports no handlers proves nothing.
rules: [runtime-class]
facts:
  runtime_classes: {nvidia: {handler: nvidia}}
  nodes:
    ready: {resources: [nvidia.com/gpu], handlers: [runc, nvidia], labels: {pool: ready}}
    silent: {resources: [nvidia.com/gpu], labels: {pool: ready}}
    bare: {resources: [nvidia.com/gpu], handlers: [runc]}
pod:
  metadata: {name: pod}
  spec:
    nodeSelector: {pool: ready}
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: runtime-class-missing
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names no runtime class; set "nvidia"
denied: false
changes:
- {"field": "runtimeClassName", "now": "nvidia"}
