{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if dig "enabled" true $budget }}
{{- $limit := dict }}
{{- range $field, $value := pick $budget "minAvailable" "maxUnavailable" }}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := set $limit $field $value }}{{ end }}
{{- end }}
{{- if gt (len $limit) 1 }}{{ fail "podDisruptionBudget takes minAvailable or maxUnavailable, not both" }}{{ end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
spec:
  {{- toYaml ($limit | default (dict "maxUnavailable" 1)) | nindent 2 }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gpu-admission.selector" . | nindent 6 }}
{{- end }}
