{{/* What the chart's pods share: the webhook's, the healer's, the hook's and the test's. */}}

{{/* Takes (list $ labels). Those labels win over podLabels, and podLabels over commonLabels. */}}
{{- define "gpu-admission.podLabels" -}}
{{- $root := first . }}
{{- range $value := list "commonLabels" "podLabels" }}
  {{- range $key := list "app.kubernetes.io/name" "gpu-admission/trial" }}
    {{- if hasKey (get $root.Values $value | default dict) $key }}
      {{- fail (printf "%s may not set %s, by which our pods are selected" $value $key) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- include "gpu-admission.labelsWith" (list $root (mergeOverwrite (dict) ($root.Values.podLabels | default dict) (last .))) }}
{{- end }}

{{/* Pod Security "restricted". No uid: the image has a numeric one, and OpenShift assigns its own. */}}
{{- define "gpu-admission.restricted" -}}
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
readOnlyRootFilesystem: true
runAsNonRoot: true
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "gpu-admission.securityContext" -}}
{{ toYaml (mergeOverwrite (include "gpu-admission.restricted" . | fromYaml) (.Values.securityContext | default dict)) }}
{{- end }}

{{/* The level is a variable and not a flag, since an older image would refuse to start on an unknown flag. */}}
{{- define "gpu-admission.env" -}}
{{- $level := dict "name" "GPU_ADMISSION_LOG_LEVEL" "value" (.Values.logLevel | default "info") }}
{{- range .Values.extraEnv }}
  {{- if eq .name $level.name }}{{ fail (printf "extraEnv may not set %s: set logLevel" .name) }}{{ end }}
{{- end }}
{{- toYaml (prepend (.Values.extraEnv | default list) $level) }}
{{- end }}

{{/* The given constraints, or else a soft spread over nodes and zones. One without a selector gets the webhook's. */}}
{{- define "gpu-admission.spread" -}}
{{- $soft := list }}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  {{- $soft = append $soft (dict
    "topologyKey" . "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "matchLabelKeys" (list "pod-template-hash")) }}
{{- end }}
{{- $constraints := deepCopy (.Values.topologySpreadConstraints | default $soft) }}
{{- range $constraints }}
  {{- if not (hasKey . "labelSelector") }}
    {{- $_ := set . "labelSelector" (dict "matchLabels" (include "gpu-admission.selector" $ | fromYaml)) }}
  {{- end }}
{{- end }}
{{- toYaml $constraints }}
{{- end }}
