{{/*
`helm upgrade --reuse-values` brings the old release's values.yaml in place of ours. So a template reads a value that
is newer than 0.1.0 as optional, and repeats its default. A test compares the two.
*/}}

{{/* One webhook serves a whole cluster, so its objects have one fixed name. */}}
{{- define "gpu-admission.name" -}}
gpu-admission
{{- end }}

{{- define "gpu-admission.selector" -}}
app.kubernetes.io/name: gpu-admission
{{- end }}

{{- define "gpu-admission.labels" -}}
{{ include "gpu-admission.labelsWith" (list . dict) }}
{{- end }}

{{/* Takes (list $ labels). Those labels win over commonLabels. */}}
{{- define "gpu-admission.labelsWith" -}}
{{- $root := first . }}
{{- $labels := include "gpu-admission.selector" $root | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- toYaml (mergeOverwrite $labels ($root.Values.commonLabels | default dict) (last . | default dict)) }}
{{- end }}

{{- define "gpu-admission.metadata" -}}
name: {{ include "gpu-admission.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "gpu-admission.labels" . | nindent 2 }}
{{- end }}

{{/* The same with more labels. Takes (list $ labels). */}}
{{- define "gpu-admission.metadataWith" -}}
name: {{ include "gpu-admission.name" (first .) }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "gpu-admission.labelsWith" . | nindent 2 }}
{{- end }}

{{/* Before image.digest, a digest could be had by writing it into the tag. Whatever made a valid reference still does. */}}
{{- define "gpu-admission.image" -}}
{{- $image := .Values.image }}
{{- $tagged := printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) }}
{{- $reference := $tagged }}
{{- with $image.digest }}{{ $reference = printf "%s@%s" (ternary $image.repository $tagged (empty $image.tag)) . }}{{ end }}
{{- $valid := `^([^/@]+/)*[^/:@]+(:\w[\w.-]*)?(@sha(256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128}))?$` }}
{{- if and (regexMatch `@|sha\d+:` $reference) (not (regexMatch $valid $reference)) }}
{{- fail (printf "%q is not an image reference: put the digest in image.digest, and none in image.repository or image.tag" $reference) }}
{{- end }}
{{- $reference }}
{{- end }}

{{/* The config, with the webhook's own image as the probe's unless it names another. */}}
{{- define "gpu-admission.config" -}}
{{- $defaults := dict "image" (include "gpu-admission.image" .) "imagePullPolicy" .Values.image.pullPolicy }}
{{- toYaml (merge (deepCopy .Values.config) (dict "apiVersion" "gpu-admission/v1" "probe" $defaults)) }}
{{- end }}

{{/* The default gives way to the other two ports, which values from before it existed may have set to 8444. */}}
{{- define "gpu-admission.securePort" -}}
{{- $taken := list (int .Values.port) (int .Values.metricsPort) }}
{{- $port := int (.Values.secureMetricsPort | default (without (list 8444 8445 8446) (first $taken) (last $taken) | first)) }}
{{- if has $port $taken }}{{ fail "secureMetricsPort must differ from port and metricsPort" }}{{ end }}
{{- $port }}
{{- end }}

{{/* The default is left out, since an older image would refuse to start on an unknown flag. */}}
{{- define "gpu-admission.metricsFlags" -}}
- --metrics-port={{ .Values.metricsPort }}
{{- $port := include "gpu-admission.securePort" . }}
{{- if ne $port "8444" }}
- --secure-metrics-port={{ $port }}
{{- end }}
{{- end }}

{{/* ClusterRole rules, to check the token of whoever asks for every metric. */}}
{{- define "gpu-admission.reviewsTokens" -}}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}

{{- define "gpu-admission.healthProbes" -}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  failureThreshold: 120
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
{{- end }}

{{/* How a registration's entry calls a route. Takes (list $ route). */}}
{{- define "gpu-admission.call" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
clientConfig:
  {{- if eq $root.Values.tls.mode "secret" }}
  caBundle: {{ required "tls.mode=secret needs tls.caBundle" $root.Values.tls.caBundle | b64enc }}
  {{- end }}
  service:
    namespace: {{ $root.Release.Namespace | quote }}
    name: {{ include "gpu-admission.name" $root }}
    port: {{ $root.Values.service.port }}
    path: {{ last . }}
sideEffects: NoneOnDryRun
timeoutSeconds: {{ $root.Values.timeoutSeconds | default 5 }}
{{- end }}
