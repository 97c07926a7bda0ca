{{/* "true" if any namespace hides GPUs from pods that ask for none: then every pod has to reach us. */}}
{{- define "gpu-admission.hides" -}}
{{- $hides := false }}
{{- range prepend (.Values.config.overrides | default list) .Values.config }}
{{- $hides = or $hides (eq (.unrequestedGpus | default "") "hide") }}
{{- end }}
{{- if $hides }}true{{ end }}
{{- end }}

{{/*
CEL: may the pod want a GPU? Pods arrive unvalidated, and an error here rejects them under failurePolicy Fail,
so every field is read as optional.
*/}}
{{- define "gpu-admission.mayWantGpu" -}}
{{- $layers := list "nvidia.com/gpumem*" "nvidia.com/gpucores" "volcano.sh/vgpu-*" "aliyun.com/gpu-mem" }}
{{- $globs := concat (required "config.gpuResources must be a list" .Values.config.gpuResources) $layers }}
{{- $pattern := $globs | join "|" | replace "." "[.]" | replace "*" ".*" -}}
[object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])].exists(list,
  list != null && list.exists(c,
    c.?resources.?limits.orValue({}).exists(name, name.matches('^({{ $pattern }})$'))
    || c.?resources.?claims.hasValue()
    || c.?env.orValue([]).exists(e, e.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES')
    || c.?command.orValue([]).exists(word, word == 'webhook.probe' || word.startsWith('/.gpu-admission'))))
|| ['gpu-fraction', 'gpu-memory', 'gpu-admission/changes'].exists(key, object.metadata.?annotations[?key].hasValue())
{{- end }}
