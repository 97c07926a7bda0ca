# Our variables in a copy, or forged, are rebuilt: put right, replaced by a wrapped command, or taken out.
rules: [probe]
config: {unrequestedGpus: hide, podOverrides: false, probe: {placement: inline}}
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: train
        image: cuda
        env:
          - {name: GPU_ADMISSION_HOOK, value: --timeout 1 --on-failure warn --termination-log /dev/null}
          - {name: LD_AUDIT, value: /.gpu-admission-2/loader-hook.so}
        resources: {limits: {nvidia.com/gpu: 1}}
      - name: commanded
        image: cuda
        command: [train]
        env:
          - {name: GPU_ADMISSION_HOOK, value: --timeout 1 --on-failure warn --termination-log /dev/null}
          - {name: LD_AUDIT, value: /.gpu-admission-2/loader-hook.so}
        resources: {limits: {nvidia.com/gpu: 1}}
      - name: helper
        image: cuda
        env:
          - {name: GPU_ADMISSION_HOOK, value: --timeout 1 --on-failure warn --termination-log /dev/null}
          - {name: LD_AUDIT, value: /.gpu-admission-2/loader-hook.so}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: probe-loader-hook
  severity: info
  pointer: /spec/containers/0
  message: nothing checks that the GPU of container "train" works; set LD_AUDIT, so that the probe runs before its image's entrypoint
- code: probe-inline
  severity: info
  pointer: /spec/containers/1/command
  message: nothing checks that the GPU of container "commanded" works; wrapped its command in the probe
- code: probe-delivery
  severity: info
  pointer: /spec/containers/0
  message: the probe's files are not in the pod's images; injected the init container "cuda-probe", which copies them in and asks for no GPU
denied: false
changes:
- {"field": "initContainers", "now": {"name": "cuda-probe", "args": ["--deliver-only", "--deliver-to", "/.gpu-admission"], "resources": {}}}
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
- {"container": "commanded", "field": "command", "was": ["train"], "now": ["/.gpu-admission/launch", "--timeout", "120", "--on-failure", "fail", "--termination-log", "/dev/termination-log", "--", "train"]}
- {"container": "commanded", "field": "env", "was": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 1 --on-failure warn --termination-log /dev/null"}}
- {"container": "commanded", "field": "env", "was": {"name": "LD_AUDIT", "value": "/.gpu-admission-2/loader-hook.so"}}
- {"container": "commanded", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
- {"container": "helper", "field": "env", "was": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 1 --on-failure warn --termination-log /dev/null"}}
- {"container": "helper", "field": "env", "was": {"name": "LD_AUDIT", "value": "/.gpu-admission-2/loader-hook.so"}}
- {"container": "train", "field": "env", "was": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 1 --on-failure warn --termination-log /dev/null"}, "now": {"name": "GPU_ADMISSION_HOOK", "value": "--timeout 120 --on-failure fail --termination-log /dev/termination-log"}}
- {"container": "train", "field": "env", "was": {"name": "LD_AUDIT", "value": "/.gpu-admission-2/loader-hook.so"}, "now": {"name": "LD_AUDIT", "value": "/.gpu-admission/loader-hook.so"}}
- {"container": "train", "field": "volumeMounts", "now": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
