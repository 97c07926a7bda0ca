# The probe waits a third of the time until a kill at most. Liveness counts only if startup can pass early.
rules: [probe]
pod:
  metadata: {name: pod}
  spec:
    containers:
      - {name: default, image: cuda, command: [a], livenessProbe: {tcpSocket: {port: 80}}, resources: {limits: {nvidia.com/gpu: 1}}}
      - name: slow
        image: cuda
        startupProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 30, periodSeconds: 5, failureThreshold: 31}
        livenessProbe: {tcpSocket: {port: 80}}
        resources: {limits: {nvidia.com/gpu: 1}}
      - name: early
        image: cuda
        command: [c]
        startupProbe: {exec: {command: ["true"]}, failureThreshold: 100}
        livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 15}
        resources: {limits: {nvidia.com/gpu: 1}}
      - {name: hasty, image: cuda, command: [d], livenessProbe: {tcpSocket: {port: 80}, failureThreshold: 1}, resources: {limits: {nvidia.com/gpu: 1}}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-inline
  severity: info
  pointer: /spec/containers/0/command
  message: nothing checks that the GPU of container "default" works; wrapped its command in the probe
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/1
  message: nothing checks that the GPU of container "slow" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: probe-inline
  severity: info
  pointer: /spec/containers/2/command
  message: nothing checks that the GPU of container "early" works; wrapped its command in the probe
- code: probe-no-time
  severity: info
  pointer: /spec/containers/3
  message: 'no probe: a health check can kill container "hasty" within 3 s of its start; give it a startupProbe, or raise initialDelaySeconds'
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}, {"name": "GPU_ADMISSION_FULL_TIMEOUT", "value": "120"}], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "default", "field": "command", "was": ["a"], "now": ["/.gpu-admission/launch", "--timeout", "6", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "a"]}
- {"container": "default", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
- {"container": "early", "field": "command", "was": ["c"], "now": ["/.gpu-admission/launch", "--timeout", "10", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "c"]}
- {"container": "early", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
- {"container": "slow", "field": "env", "now": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 60 --on-failure fail --termination-log /dev/termination-log"}}
- {"container": "slow", "field": "env", "now": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"container": "slow", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
