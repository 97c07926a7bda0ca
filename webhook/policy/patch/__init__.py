"""Edit a pod, record the changes in it, and recognise them when the pod comes back."""
