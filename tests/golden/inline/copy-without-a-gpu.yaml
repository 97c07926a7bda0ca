# A copy that no longer asks for a GPU gets its own command back, and loses the watch.
pod:
  apiVersion: v1
  kind: Pod
  metadata: {name: pod}
  spec:
    automountServiceAccountToken: false
    volumes: [{name: cuda-probe-files, emptyDir: {sizeLimit: 61Mi}}]
    containers:
      - name: train
        image: cuda
        command: [/.gpu-admission/launch, --timeout, "120", --on-failure, fail, --termination-log, /dev/termination-log, --, train]
        volumeMounts: [{name: cuda-probe-files, mountPath: /.gpu-admission, readOnly: true}]
        livenessProbe: {exec: {command: [/.gpu-admission/launch, --watch]}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings: []
denied: false
patch:
- {"op": "remove", "path": "/spec/volumes"}
- {"op": "remove", "path": "/spec/containers/0/volumeMounts"}
- {"op": "add", "path": "/spec/containers/0/command", "value": ["train"]}
- {"op": "remove", "path": "/spec/containers/0/livenessProbe"}
