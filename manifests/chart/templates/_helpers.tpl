{{/* One webhook serves a whole cluster, so its objects have one fixed name. */}}
{{- define "gpu-admission.name" -}}
gpu-admission
{{- end }}

{{- define "gpu-admission.selector" -}}
app.kubernetes.io/name: gpu-admission
{{- end }}

{{- define "gpu-admission.labels" -}}
{{ include "gpu-admission.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}
