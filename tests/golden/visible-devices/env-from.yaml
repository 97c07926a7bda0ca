# Removing it could uncover a wider one.
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
  spec:
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
      env:
      - name: NVIDIA_VISIBLE_DEVICES
        value: '0'
      envFrom:
      - configMapRef:
          name: settings
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-env-from
  severity: warning
  pointer: /spec/containers/0/env/0
  message: 'container "app" sets NVIDIA_VISIBLE_DEVICES=0, which replaces its allocation; kept it, as envFrom may hold a wider one: remove both'
- code: runtime-class-would-widen
  severity: warning
  pointer: /spec/containers/0/env/0
  message: 'did not set the runtime class "nvidia": it would give container "app" the GPUs in its NVIDIA_VISIBLE_DEVICES instead of those that it asked for; remove the variable, or set the class in the pod'
- code: toleration-missing
  severity: info
  pointer: /spec/tolerations
  message: the pod does not tolerate the taint nvidia.com/gpu; added the toleration
- code: capabilities-indirect
  severity: info
  pointer: /spec/containers/0
  message: container "app" may get NVIDIA_DRIVER_CAPABILITIES from a reference or envFrom; left it alone
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
patch:
- {"op": "add", "path": "/spec/tolerations", "value": [{"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}]}
- {"op": "add", "path": "/spec/volumes", "value": [{"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}]}
- {"op": "add", "path": "/spec/initContainers", "value": [{"name": "cuda-probe", "image": "localhost/gpu-admission:0.1.0", "imagePullPolicy": "IfNotPresent", "command": ["python", "-m", "webhook.probe"], "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}, {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility"}], "resources": {"limits": {"nvidia.com/gpu": 1}}, "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}, "volumeMounts": [{"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}]}]}
- {"op": "add", "path": "/metadata/labels", "value": {"gpu-admission/mutated": "true"}}
- {"op": "add", "path": "/metadata/annotations", "value": {"gpu-admission/changes": "{\"changes\":[{\"field\":\"tolerations\",\"set\":{\"key\":\"nvidia.com/gpu\",\"operator\":\"Exists\",\"effect\":\"NoSchedule\"}},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-no-token\"}},{\"field\":\"initContainers\",\"set\":{\"name\":\"cuda-probe\"}}],\"note\":\"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers\"}"}}
