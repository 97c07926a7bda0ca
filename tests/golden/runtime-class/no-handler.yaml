# A node that the pod can use reports its handlers, and the class's is not among them.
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
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: runtime-class-no-handler
  severity: warning
  pointer: /spec/runtimeClassName
  message: 'did not set the runtime class "nvidia": a GPU node that the pod can use has no runtime handler "nvidia", and could not start it; add that handler to the node''s container runtime, or give the class a selector or the node a pool'
denied: false
changes: []
