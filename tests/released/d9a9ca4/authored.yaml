# The pods in pods.json, as their authors wrote them. Between them they get every kind of change.
apiVersion: v1
kind: Pod
metadata:
  name: init
  annotations: {gpu-admission/probe: init}
spec:
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      command: [train, --, fast]
      env:
        - {name: A, value: a}
        - {name: NVIDIA_VISIBLE_DEVICES, value: all}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,video"}
      resources:
        limits: {nvidia.com/gpu: 2, vpc.amazonaws.com/efa: 1, memory: 1Gi}
    - name: evaluate
      image: cuda
      command: [evaluate]
      resources:
        limits: {nvidia.com/gpu: 1}
    - name: upload
      image: cuda
---
apiVersion: v1
kind: Pod
metadata:
  name: inline
  annotations: {gpu-admission/probe: inline}
spec:
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      command: [train, --, fast]
      env:
        - {name: A, value: a}
        - {name: NVIDIA_VISIBLE_DEVICES, value: all}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,video"}
      resources:
        limits: {nvidia.com/gpu: 2, vpc.amazonaws.com/efa: 1, memory: 1Gi}
    - name: evaluate
      image: cuda
      command: [evaluate]
      resources:
        limits: {nvidia.com/gpu: 1}
    - name: upload
      image: cuda
---
apiVersion: v1
kind: Pod
metadata:
  name: init-watch
  annotations: {gpu-admission/watch: "true"}
spec:
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      command: [train, --, fast]
      env:
        - {name: A, value: a}
        - {name: NVIDIA_VISIBLE_DEVICES, value: all}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,video"}
      resources:
        limits: {nvidia.com/gpu: 2, vpc.amazonaws.com/efa: 1, memory: 1Gi}
    - name: evaluate
      image: cuda
      command: [evaluate]
      resources:
        limits: {nvidia.com/gpu: 1}
    - name: upload
      image: cuda
---
apiVersion: v1
kind: Pod
metadata:
  name: inline-watch
  annotations: {gpu-admission/probe: inline, gpu-admission/watch: "true"}
spec:
  restartPolicy: Never
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      command: [train, --, fast]
      env:
        - {name: A, value: a}
        - {name: NVIDIA_VISIBLE_DEVICES, value: all}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,video"}
      resources:
        limits: {nvidia.com/gpu: 2, vpc.amazonaws.com/efa: 1, memory: 1Gi}
    - name: evaluate
      image: cuda
      command: [evaluate]
      resources:
        limits: {nvidia.com/gpu: 1}
    - name: upload
      image: cuda
---
apiVersion: v1
kind: Pod
metadata:
  name: init-plain
spec:
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      command: [train, --, fast]
      resources:
        limits: {nvidia.com/gpu: 1, cpu: 4, memory: 8Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: init-pool
spec:
  nodeSelector: {example.com/gpu: h100}
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      command: [train, --, fast]
      resources:
        limits: {nvidia.com/gpu: 1, cpu: 4, memory: 8Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: inline-pool
  annotations: {gpu-admission/probe: inline}
spec:
  nodeSelector: {example.com/gpu: h100}
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      command: [train, --, fast]
      resources:
        limits: {nvidia.com/gpu: 1, cpu: 4, memory: 8Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: inline-hook
  annotations: {gpu-admission/probe: inline}
spec:
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      args: [fast]
      resources:
        limits: {nvidia.com/gpu: 1, cpu: 4, memory: 8Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: inline-hook-imports-watch
  annotations: {gpu-admission/probe: inline, gpu-admission/watch: "true"}
spec:
  tolerations: [{key: mine, operator: Exists}]
  initContainers: [{name: fetch, image: busybox}]
  containers:
    - name: train
      image: cuda
      envFrom: [{configMapRef: {name: settings}}]
      resources:
        limits: {nvidia.com/gpu: 1, cpu: 4, memory: 8Gi}
