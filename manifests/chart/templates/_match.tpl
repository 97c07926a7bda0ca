{{/* CEL, or nothing: is the pod in a namespace whose override hides GPUs? Every pod there has to reach us. */}}
{{- define "gpu-admission.inHidingNamespace" -}}
{{- $globs := list }}
{{- range .Values.config.overrides }}
{{- if eq (.unrequestedGpus | default "") "hide" }}{{ $globs = concat $globs .namespaces }}{{ end }}
{{- end }}
{{- with $globs -}}
request.namespace.matches('^({{ join "|" . | replace "?" "." | replace "*" ".*" | replace "[!" "[^" }})$') ||
{{ end }}
{{- end }}

{{/*
CEL: may the pod want a GPU? Pods arrive unvalidated, and an error here rejects them under failurePolicy Fail,
so every field is read as optional.
*/}}
{{- define "gpu-admission.mayWantGpu" -}}
{{- $layers := list "nvidia.com/gpumem*" "nvidia.com/gpucores" "volcano.sh/vgpu-*" "aliyun.com/gpu-mem" }}
{{- $globs := concat (required "config.gpuResources must be a list" .Values.config.gpuResources) $layers }}
{{- $pattern := $globs | join "|" | replace "." "[.]" | replace "*" ".*" -}}
{{ include "gpu-admission.inHidingNamespace" . -}}
[object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(list,
  list != null && list.exists(c,
    c.?resources.?limits.orValue({}).exists(name, name.matches('^({{ $pattern }})$'))
    || c.?resources.?claims.hasValue()
    || c.?env.orValue([]).exists(e, e.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES')
    || c.?command[?2].orValue('') == 'webhook.probe'
    || c.?command[?0].orValue('').startsWith('/.gpu-admission')))
|| ['gpu-fraction', 'gpu-memory', 'gpu-admission/changes'].exists(key, object.metadata.?annotations[?key].hasValue())
{{- end }}
