# A later webhook's sidecar is voided, and the probe stays first.
rules: [visible-devices, runtime-class, tolerations, driver-capabilities, shared-memory, probe]
whole: true
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: example
    labels:
      gpu-admission/mutated: 'true'
    annotations:
      gpu-admission/changes: '{"changes":[{"field":"runtimeClassName","set":"nvidia"},{"field":"tolerations","set":{"key":"nvidia.com/gpu","operator":"Exists","effect":"NoSchedule"}},{"container":"app","field":"env","set":{"name":"NVIDIA_DRIVER_CAPABILITIES","value":"compute,utility,video,graphics"}},{"field":"volumes","set":{"name":"cuda-probe-no-token"}},{"field":"initContainers","set":{"name":"cuda-probe"}}],"note":"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers"}'
  spec:
    containers:
    - name: app
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      resources:
        limits:
          nvidia.com/gpu: 1
      env:
      - name: NVIDIA_DRIVER_CAPABILITIES
        value: compute,utility,video,graphics
    runtimeClassName: nvidia
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
    volumes:
    - name: cuda-probe-no-token
      downwardAPI:
        defaultMode: 420
        items:
        - path: no-token-for-cuda-probe
          fieldRef:
            apiVersion: v1
            fieldPath: metadata.name
    initContainers:
    - name: helper
      image: nvidia/cuda:12.9.0-base-ubuntu24.04
      restartPolicy: Always
    - name: cuda-probe
      image: example.com/probe:1
      imagePullPolicy: IfNotPresent
      command:
      - python
      - -m
      - webhook.probe
      args:
      - --timeout
      - '120'
      - --on-failure
      - fail
      - --termination-log
      - /dev/termination-log
      env:
      - name: NODE_NAME
        valueFrom:
          fieldRef:
            apiVersion: v1
            fieldPath: spec.nodeName
      - name: NVIDIA_DRIVER_CAPABILITIES
        value: compute,utility,video,graphics
      resources:
        limits:
          nvidia.com/gpu: 1
      securityContext:
        allowPrivilegeEscalation: false
        capabilities:
          drop:
          - ALL
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumeMounts:
      - name: cuda-probe-no-token
        mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        readOnly: true
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-void
  severity: info
  pointer: /spec/initContainers/0
  message: container "helper" is allocated no GPU, but a CUDA image would get them all; set NVIDIA_VISIBLE_DEVICES=void
- code: runtime-class-missing
  severity: info
  pointer: /spec/runtimeClassName
  message: the pod names no runtime class; set "nvidia"
- code: toleration-missing
  severity: info
  pointer: /spec/tolerations
  message: the pod does not tolerate the taint nvidia.com/gpu; added the toleration
- code: capabilities-missing
  severity: info
  pointer: /spec/containers/0
  message: container "app" does not set NVIDIA_DRIVER_CAPABILITIES; set "compute,utility,video,graphics"
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
patch:
- {"op": "add", "path": "/spec/initContainers/0/env", "value": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]}
- {"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 120 --on-failure fail --termination-log /dev/termination-log"}}
- {"op": "add", "path": "/spec/volumes/-", "value": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"op": "add", "path": "/spec/containers/0/volumeMounts", "value": [{"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}]}
- {"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"op": "remove", "path": "/spec/initContainers/1"}
- {"op": "add", "path": "/spec/initContainers/0", "value": {"name": "cuda-probe", "image": "example.com/probe:1", "imagePullPolicy": "IfNotPresent", "command": ["python", "-m", "webhook.probe"], "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}, {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}], "resources": {}, "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true, "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}, "volumeMounts": [{"name": "cuda-probe-no-token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true}, {"name": "cuda-probe-files", "mountPath": "/.gpu-admission"}]}}
- {"op": "add", "path": "/metadata/annotations/gpu-admission~1changes", "value": "{\"changes\":[{\"container\":\"helper\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_VISIBLE_DEVICES\",\"value\":\"void\"}},{\"field\":\"runtimeClassName\",\"set\":\"nvidia\"},{\"field\":\"tolerations\",\"set\":{\"key\":\"nvidia.com/gpu\",\"operator\":\"Exists\",\"effect\":\"NoSchedule\"}},{\"container\":\"app\",\"field\":\"env\",\"set\":{\"name\":\"NVIDIA_DRIVER_CAPABILITIES\",\"value\":\"compute,utility,video,graphics\"}},{\"container\":\"app\",\"field\":\"env\",\"set\":{\"name\":\"GPU_ADMISSION_HOOK\",\"value\":\"--timeout 120 --on-failure fail --termination-log /dev/termination-log\"}},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-files\"}},{\"container\":\"app\",\"field\":\"volumeMounts\",\"set\":{\"name\":\"cuda-probe-files\",\"mountPath\":\"/.gpu-admission\",\"readOnly\":true}},{\"container\":\"app\",\"field\":\"env\",\"set\":{\"name\":\"LD_AUDIT\",\"value\":\"/.gpu-admission/loader-hook.so\"}},{\"field\":\"volumes\",\"set\":{\"name\":\"cuda-probe-no-token\"}},{\"field\":\"initContainers\",\"set\":{\"name\":\"cuda-probe\",\"image\":\"example.com/probe:1\"}}],\"note\":\"the device plugin supplies NVIDIA_VISIBLE_DEVICES to GPU containers\"}"}
- {"op": "add", "path": "/metadata/annotations/cluster-autoscaler.kubernetes.io~1safe-to-evict-local-volumes", "value": "cuda-probe-files"}
