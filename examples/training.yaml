# Asks for one GPU but, like many tutorials, also sets NVIDIA_VISIBLE_DEVICES=all: it would get every GPU on the node.
# Its helper asks for none, yet runs a CUDA image, which bakes in `all` too.
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  restartPolicy: Never
  containers:
    - name: train
      image: nvidia/cuda:12.6.3-base-ubuntu24.04
      command: [nvidia-smi, -L]
      env:
        - name: NVIDIA_VISIBLE_DEVICES
          value: all
      resources:
        limits:
          nvidia.com/gpu: 1
    - name: upload
      image: nvidia/cuda:12.6.3-base-ubuntu24.04
      command: [sleep, "5"]
