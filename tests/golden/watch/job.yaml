# A pod that runs to completion is never killed: the watch is a readiness probe. It needs no other probe.
rules: [probe]
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod, annotations: {gpu-admission/watch: "true", gpu-admission/probe: none}}
  spec:
    restartPolicy: Never
    containers:
      - {name: train, image: cuda, resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: watch-added
  severity: info
  pointer: /spec/containers/0
  message: nothing would notice if container "train" lost its GPU; added a readinessProbe that reopens it
- code: probe-off
  severity: info
  pointer: /spec/containers/0
  message: the probe's placement is none, so nothing checks the GPU
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "train", "field": "readinessProbe", "now": {"exec": {"command": ["/.gpu-admission/launch", "--watch"]}, "timeoutSeconds": 30, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 2}}
- {"container": "train", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
