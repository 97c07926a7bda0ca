# A toleration that the API server merged in from the runtime class is not the author's choice.
rules: [tolerations]
facts:
  runtime_classes:
    nvidia: {handler: nvidia, tolerations: [{key: nvidia.com/gpu, effect: NoExecute, operator: Exists}]}
pod:
  metadata: {name: pod}
  spec:
    runtimeClassName: nvidia
    tolerations: [{key: nvidia.com/gpu, effect: NoExecute, operator: Exists}]
    containers:
      - name: train
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: toleration-missing
  severity: info
  pointer: /spec/tolerations
  message: the pod does not tolerate the taint nvidia.com/gpu; added the toleration
denied: false
changes:
- {"field": "tolerations", "now": {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}}
