{{/* The names of the ServiceAccounts. Roles, bindings and policies keep their own names whatever these are. */}}
{{- define "gpu-admission.account" -}}
{{ (.Values.serviceAccount).name | default (include "gpu-admission.name" .) }}
{{- end }}

{{- define "gpu-admission.healerAccount" -}}
{{- $name := ((.Values.healer).serviceAccount).name | default (include "gpu-admission.healer" .) }}
{{- $all := list $name (include "gpu-admission.account" .) (include "gpu-admission.releaser" .) }}
{{- if ne (len (uniq $all)) (len $all) }}
{{- fail (printf "serviceAccount.name and healer.serviceAccount.name must differ from each other and from %s: each account has its own rights" (last $all)) }}
{{- end }}
{{- $name }}
{{- end }}

{{/* The hook that removes the healer's marks from nodes. */}}
{{- define "gpu-admission.releaser" -}}
gpu-admission-release-nodes
{{- end }}

{{/* A ServiceAccount, unless its values say not to create it. Takes a dict: root, name and values. */}}
{{- define "gpu-admission.serviceAccount" -}}
{{- if dig "create" true (.values | default dict) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "gpu-admission.labels" .root | nindent 4 }}
  {{- with (.values).annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
