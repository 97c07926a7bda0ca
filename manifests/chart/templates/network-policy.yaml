{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "gpu-admission.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: metrics}, {port: secure-metrics}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
