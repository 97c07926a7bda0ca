apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gpu-admission.selector" . | nindent 6 }}
