{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "gpu-admission.metadataWith" (list . .Values.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "alerts.yaml" | trim | nindent 2 }}
{{- end }}
