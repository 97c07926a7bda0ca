# A copy that loses the probe's files loses that launcher too, wherever another webhook has put it.
rules: [probe]
pod:
  metadata: {name: pod, annotations: {gpu-admission/skip: probe}}
  spec:
    containers:
      - name: in-a-script
        image: cuda
        resources: {limits: {nvidia.com/gpu: 1}}
        command: [sh, -c, ". /env; exec '/.gpu-admission/launch' '--timeout' '120' '--' 'train' '--' 'x'"]
        volumeMounts: [{name: cuda-probe-files, mountPath: /.gpu-admission, readOnly: true}]
      - name: in-args
        image: cuda
        command: [/vault/vault-env]
        args: [/.gpu-admission/launch, --timeout, '120', --on-failure, fail, --, train, '']
        volumeMounts: [{name: cuda-probe-files, mountPath: /.gpu-admission, readOnly: true}]
    volumes: [{name: cuda-probe-files, emptyDir: {sizeLimit: 61Mi}}]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: rule-skipped
  severity: info
  pointer: /metadata/annotations/gpu-admission~1skip
  message: the annotation gpu-admission/skip turns off probe
denied: false
changes:
- {"field": "volumes", "was": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"container": "in-a-script", "field": "command", "was": ["sh", "-c", ". /env; exec '/.gpu-admission/launch' '--timeout' '120' '--' 'train' '--' 'x'"], "now": ["sh", "-c", ". /env; exec 'train' '--' 'x'"]}
- {"container": "in-a-script", "field": "volumeMounts", "was": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
- {"container": "in-args", "field": "volumeMounts", "was": {"name": "cuda-probe-files", "mountPath": "/.gpu-admission", "readOnly": true}}
