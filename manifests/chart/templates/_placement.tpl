{{/* Not empty if this image reference has the tag of a release before 0.3.0. Any other tag, or none, tells nothing. */}}
{{- define "gpu-admission.isOldImage" -}}
{{- regexFind `:v?0\.[012](\.\d+)?([-_][\w.-]*)?$` (splitList "@" . | first) }}
{{- end }}

{{/* JSON: the placement of the config and of each override. */}}
{{- define "gpu-admission.placements" -}}
{{- $placements := list ((.Values.config.probe).placement | default "auto") }}
{{- range .Values.config.overrides }}{{ $placements = append $placements (.probe).placement }}{{ end }}
{{- $placements | compact | uniq | toJson }}
{{- end }}

{{/*
The default placement runs the probe inside the workload's container. There a probe from before 0.3.0 logs the
workload's arguments, Secrets included, and passes a pod that has no driver. Nobody may get that by an upgrade alone.
*/}}
{{- define "gpu-admission.checkImages" -}}
{{- $config := .Values.config }}
{{- $ours := include "gpu-admission.image" . }}
{{- if not ($config.probe).placement }}
  {{- $images := dict (ternary "image.tag" "config.probe.image" (empty ($config.probe).image)) (($config.probe).image | default $ours) }}
  {{- range $index, $override := $config.overrides }}
    {{- if not (.probe).placement }}{{ $_ := set $images (printf "config.overrides[%d].probe.image" $index) (.probe).image }}{{ end }}
  {{- end }}
  {{- range $index, $pool := $config.pools }}
    {{- $_ := set $images (printf "config.pools[%d].probe.image" $index) (.probe).image }}
  {{- end }}
  {{- range $value, $image := $images }}
    {{- if include "gpu-admission.isOldImage" ($image | default "") }}
      {{- fail (printf (print
        "%s pins the probe to %s, and a probe from before 0.3.0 is not safe under the new default placement, auto. "
        "Remove that value or update it to %s, or keep the old behaviour with --set config.probe.placement=init. "
        "If you never set it, --reuse-values took it from the old chart: use --reset-then-reuse-values"
      ) $value $image $.Chart.AppVersion) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if include "gpu-admission.isOldImage" $ours }}
  {{- range append ($config.overrides | default list) $config }}
    {{- if eq ((.probe).placement | default "") "auto" }}
      {{- fail (printf "image.tag pins the webhook to %s, which would not start with probe.placement auto. Remove that value or update it to %s" $ours $.Chart.AppVersion) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
