# The GPU container's own volume hides the /dev/shm of MPS. The other container is no client.
rules: [shared-memory]
facts:
  nodes:
    a: {resources: [nvidia.com/gpu], labels: {nvidia.com/gpu.sharing-strategy: mps}}
pod:
  metadata: {name: example}
  spec:
    volumes: [{name: shm, emptyDir: {medium: Memory}}]
    containers:
    - name: app
      image: example.com/app:1
      resources:
        limits: {nvidia.com/gpu: 1}
      volumeMounts: [{name: shm, mountPath: /dev/shm}]
    - name: other
      image: example.com/app:1
      resources:
        limits: {cpu: 1}
      volumeMounts: [{name: shm, mountPath: /dev/shm}]
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: shared-memory-hides-mps
  severity: warning
  pointer: /spec/containers/0/volumeMounts/0
  message: container "app" mounts its own volume at /dev/shm, which hides the one that it must share with the MPS daemon on nodes that it may land on, so CUDA can fail to start, as with error 205 or 805; remove that mount, since MPS brings its own /dev/shm, or select nodes without MPS
denied: false
changes:
- {"field": "volumes", "now": {"name": "cuda-probe-files", "emptyDir": {"sizeLimit": "61Mi"}}}
- {"field": "volumes", "now": {"name": "cuda-probe-no-token", "downwardAPI": {"defaultMode": 420, "items": [{"path": "no-token-for-cuda-probe", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.name"}}]}}}
