{{/* Not empty if `hide` or `deny` is on in any namespace. */}}
{{- define "gpu-admission.isGuarded" -}}
{{- range append (.Values.config.overrides | default list) .Values.config }}
{{- if or .deny (eq (.unrequestedGpus | default "") "hide") }}true{{ end }}
{{- end }}
{{- end }}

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
so every field is read as optional. Every CPU pod pays for each test, so those that only `deny` needs come with it.
*/}}
{{- define "gpu-admission.mayWantGpu" -}}
{{- $layers := list "nvidia.com/gpumem*" "nvidia.com/gpucores" "volcano.sh/vgpu-*" "aliyun.com/gpu-mem" }}
{{- $globs := concat (required "config.gpuResources must be a list" .Values.config.gpuResources) $layers }}
{{- $guarded := include "gpu-admission.isGuarded" . }}
{{- /* Misspellings of nvidia.com/gpu, as in policy/resource_names.py. They share the one test of each name. */}}
{{- $misspelt := "(?i:(?:(?:requests[.]|limits[.])?(?:nvidia|nvida|nvdia|nvidi|nvidai|nvidea|nivida|nividia|invidia)(?:[.](?:com|co|con|cm|io|org|ai))?[-/._])?(?:gpus?|gup|gpu[-._]?count)|alpha[.]kubernetes[.]io/nvidia-gpu)" }}
{{- $pattern := printf "%s|%s" ($globs | join "|" | replace "." "[.]" | replace "*" ".*") $misspelt -}}
{{ include "gpu-admission.inHidingNamespace" . -}}
[object.spec.?containers.orValue([]), object.spec.?initContainers.orValue([])
{{- if $guarded }}, object.spec.?ephemeralContainers.orValue([]){{ end }}].exists(list,
  list != null && list.exists(c,
    c.?resources.?limits.orValue({}).exists(name, name.matches('^({{ $pattern }})$'))
    || c.?resources.?claims.hasValue()
    {{- /* A DeviceClass's own resource needs no limit, and the API server has copied any limit to the requests. */}}
    {{- range .Values.config.deviceClasses | default (list "gpu.nvidia.com" "mig.nvidia.com") }}
    || c.?resources.?requests[?'deviceclass.resource.kubernetes.io/{{ . }}'].hasValue()
    {{- end }}
    || c.?env.orValue([]).exists(e, e.?name.orValue('') == 'NVIDIA_VISIBLE_DEVICES')
    {{- if $guarded }}
    || c.?volumeMounts.orValue([]).exists(m, m.?mountPath.orValue('').contains('nvidia-container-devices'))
    || c.?resources.?limits.orValue({}).exists(name, name.startsWith('nvidia.com/'))
    {{- end }}
    || c.?command[?2].orValue('') == 'webhook.probe'
    || c.?command[?0].orValue('').startsWith('/.gpu-admission')))
|| ['gpu-fraction', 'gpu-memory', 'gpu-admission/changes'].exists(key, object.metadata.?annotations[?key].hasValue())
{{- if $guarded }}
|| object.metadata.?annotations.orValue({}).exists(key, key.contains('cdi.k8s.io/'))
{{- end }}
{{- end }}
