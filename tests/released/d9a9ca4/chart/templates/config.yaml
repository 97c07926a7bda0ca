{{- include "gpu-admission.checkPools" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- include "gpu-admission.config" . | nindent 4 }}
  {{- with .Values.tls.clientCA }}
  client-ca.crt: {{ quote . }}
  {{- end }}
