{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "gpu-admission.metadataWith" (list . .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "gpu-admission.selector" . | nindent 6 }}
  endpoints:
    {{- if include "gpu-admission.isOldImage" (include "gpu-admission.image" .) }}
    - port: metrics # this image has no secure port
    {{- else }}
    - port: secure-metrics
      scheme: https
      authorization:
        credentials: {name: {{ include "gpu-admission.name" . }}-metrics, key: token}
      tlsConfig: {insecureSkipVerify: true} # the healer signs its own certificate; the token only reads metrics
    {{- end }}
      {{- range $field := list "interval" "scrapeTimeout" "relabelings" "metricRelabelings" }}
      {{- with get $.Values.serviceMonitor $field }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
