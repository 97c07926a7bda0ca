# With `all` goes a CUDA_VISIBLE_DEVICES that was written for the whole node, unless something refers to it.
rules: [visible-devices, advice]
pod:
  metadata: {name: pod}
  spec:
    containers:
      - name: outside
        image: cuda
        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: CUDA_VISIBLE_DEVICES, value: '3'}]
        resources: {limits: {nvidia.com/gpu: 2}}
      - name: by-uuid
        image: cuda
        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: CUDA_VISIBLE_DEVICES, value: 'GPU-8932f937'}]
        resources: {limits: {nvidia.com/gpu: 2}}
      - name: inside
        image: cuda
        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: CUDA_VISIBLE_DEVICES, value: '1,0'}]
        resources: {limits: {nvidia.com/gpu: 2}}
      - name: off-on-purpose
        image: cuda
        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: CUDA_VISIBLE_DEVICES, value: '-1'}]
        resources: {limits: {nvidia.com/gpu: 2}}
      - name: privileged
        image: cuda
        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: CUDA_VISIBLE_DEVICES, value: '3'}]
        resources: {limits: {nvidia.com/gpu: 2}}
        securityContext: {privileged: true}
      - name: referenced
        image: cuda
        env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}, {name: CUDA_VISIBLE_DEVICES, value: '3'}]
        args: ['--gpu=$(CUDA_VISIBLE_DEVICES)']
        resources: {limits: {nvidia.com/gpu: 2}}
---
# Expected. UPDATE_GOLDEN=1 rewrites what follows.
findings:
- code: visible-devices-override
  severity: warning
  pointer: /spec/containers/0/env/0
  message: container "outside" sets NVIDIA_VISIBLE_DEVICES=all, which would expose every GPU on the node instead of the 2 it asked for; removed it
- code: cuda-visible-devices-removed
  severity: warning
  pointer: /spec/containers/0/env/1
  message: container "outside" sets CUDA_VISIBLE_DEVICES=3, which names a GPU outside its allocation; removed it
- code: visible-devices-override
  severity: warning
  pointer: /spec/containers/1/env/0
  message: container "by-uuid" sets NVIDIA_VISIBLE_DEVICES=all, which would expose every GPU on the node instead of the 2 it asked for; removed it
- code: cuda-visible-devices-removed
  severity: warning
  pointer: /spec/containers/1/env/1
  message: container "by-uuid" sets CUDA_VISIBLE_DEVICES=GPU-8932f937, which names a GPU outside its allocation; removed it
- code: visible-devices-override
  severity: warning
  pointer: /spec/containers/2/env/0
  message: container "inside" sets NVIDIA_VISIBLE_DEVICES=all, which would expose every GPU on the node instead of the 2 it asked for; removed it
- code: visible-devices-override
  severity: warning
  pointer: /spec/containers/3/env/0
  message: container "off-on-purpose" sets NVIDIA_VISIBLE_DEVICES=all, which would expose every GPU on the node instead of the 2 it asked for; removed it
- code: visible-devices-override
  severity: warning
  pointer: /spec/containers/4/env/0
  message: container "privileged" sets NVIDIA_VISIBLE_DEVICES=all, which would expose every GPU on the node instead of the 2 it asked for; removed it
- code: visible-devices-referenced
  severity: warning
  pointer: /spec/containers/5/env/0
  message: container "referenced" refers to $(CUDA_VISIBLE_DEVICES); left NVIDIA_VISIBLE_DEVICES alone, so it may see GPUs that it did not ask for; read the variable inside the container instead
- code: cuda-visible-devices-hides
  severity: warning
  pointer: /spec/containers/3/env/1
  message: 'container "off-on-purpose" sets CUDA_VISIBLE_DEVICES="-1", which leaves CUDA 0 of the 2 it asked for; remove it: a container''s GPUs are numbered from 0'
- code: privileged-gpu-container
  severity: warning
  pointer: /spec/containers/4/securityContext/privileged
  message: container "privileged" is privileged, so it sees every GPU on the node whatever it asks for; grant it single capabilities instead
- code: cuda-visible-devices-hides
  severity: warning
  pointer: /spec/containers/4/env/1
  message: 'container "privileged" sets CUDA_VISIBLE_DEVICES="3", which leaves CUDA 0 of the 2 it asked for; remove it: a container''s GPUs are numbered from 0'
- code: cuda-visible-devices-hides
  severity: warning
  pointer: /spec/containers/5/env/1
  message: 'container "referenced" sets CUDA_VISIBLE_DEVICES="3", which leaves CUDA 0 of the 2 it asked for; remove it: a container''s GPUs are numbered from 0'
denied: false
changes:
- {"container": "by-uuid", "field": "env", "was": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}}
- {"container": "by-uuid", "field": "env", "was": {"name": "CUDA_VISIBLE_DEVICES", "value": "GPU-8932f937"}}
- {"container": "inside", "field": "env", "was": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}}
- {"container": "off-on-purpose", "field": "env", "was": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}}
- {"container": "outside", "field": "env", "was": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}}
- {"container": "outside", "field": "env", "was": {"name": "CUDA_VISIBLE_DEVICES", "value": "3"}}
- {"container": "privileged", "field": "env", "was": {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}}
