{{/* JSON: the images that a trial may have, which are the probe's and each pool's. */}}
{{- define "gpu-admission.trialImages" -}}
{{- $config := include "gpu-admission.config" . | fromYaml }}
{{- $images := list $config.probe.image }}
{{- range $config.pools }}{{ $images = append $images (.probe | default dict).image }}{{ end }}
{{- $images | compact | uniq | toJson }}
{{- end }}

{{/* What the values schema cannot say. The webhook would refuse such a config, and not start. */}}
{{- define "gpu-admission.checkPools" -}}
{{- $earlier := list }}
{{- range $pool := .Values.config.pools }}
{{- range $earlier }}
{{- if eq .name $pool.name }}{{ fail (printf "config.pools: two pools are named %q" .name) }}{{ end }}
{{- if deepEqual (mergeOverwrite (deepCopy $pool.nodeLabels) .nodeLabels) $pool.nodeLabels }}
{{- fail (printf "config.pools: no pod can be in %q, since %q comes first and matches all its nodes" $pool.name .name) }}
{{- end }}
{{- end }}
{{- $earlier = append $earlier $pool }}
{{- end }}
{{- end }}
