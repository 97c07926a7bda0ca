# The usual home-lab pod: it takes the GPU by variable alone, behind the scheduler's back.
# By default it gets a warning and no patch; with `unrequestedGpus: allow` it is set up like any GPU pod.
apiVersion: v1
kind: Pod
metadata:
  name: transcoder
spec:
  containers:
    - name: jellyfin
      image: jellyfin/jellyfin:10.10.7
      env:
        - name: NVIDIA_VISIBLE_DEVICES
          value: all
