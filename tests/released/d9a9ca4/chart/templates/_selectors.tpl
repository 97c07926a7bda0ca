{{/* A label selector as a JSON list of terms. Terms can be added to ours, where a matchLabels key would replace one. */}}
{{- define "gpu-admission.terms" -}}
{{- $selector := . | default dict }}
{{- $terms := list }}
{{- range $key, $value := $selector.matchLabels }}
  {{- $terms = append $terms (dict "key" $key "operator" "In" "values" (list $value)) }}
{{- end }}
{{- toJson (concat $terms ($selector.matchExpressions | default list)) }}
{{- end }}

{{/* CEL: do `variables.labels` match this label selector? */}}
{{- define "gpu-admission.labelsMatch" -}}
true
{{- range include "gpu-admission.terms" . | fromJsonArray }}
  {{- $test := printf "%s in variables.labels" (toJson .key) }}
  {{- if .values }}{{ $test = printf "%s && variables.labels[%s] in %s" $test (toJson .key) (toJson .values) }}{{ end }}
  {{- printf " && %s(%s)" (ternary "!" "" (has .operator (list "NotIn" "DoesNotExist"))) $test }}
{{- end }}
{{- end }}
