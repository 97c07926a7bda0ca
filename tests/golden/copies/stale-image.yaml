# A probe from an older version is rebuilt.
rules: [visible-devices, driver-capabilities, probe]
config: {probe: {placement: init}}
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
    - name: cuda-probe
      image: example.com/probe:0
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
- code: capabilities-missing
  severity: info
  pointer: /spec/containers/0
  message: container "app" does not set NVIDIA_DRIVER_CAPABILITIES; set "compute,utility,video,graphics"
- code: probe-init
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "app" works; injected the init container "cuda-probe"
denied: false
changes:
- {"field": "initContainers", "was": {"name": "cuda-probe"}, "now": {"name": "cuda-probe", "args": ["--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log"], "resources": {"limits": {"nvidia.com/gpu": 1}}}}
