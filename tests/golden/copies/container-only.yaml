# A copy without our volume and marks gets the volume back.
rules: [visible-devices, driver-capabilities, probe]
config: {probe: {placement: init}}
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
      - name: NVIDIA_DRIVER_CAPABILITIES
        value: compute,utility,video,graphics
    runtimeClassName: nvidia
    tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
    initContainers:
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
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "was": {"name": "cuda-probe"}, "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}}, {"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility,video,graphics"}, {"name": "GPU_ADMISSION_STATED_CAPABILITIES", "value": "compute,utility,video,graphics"}], "resources": {"limits": {"nvidia.com/gpu": 1}}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
