{{/*
What follows the first word in the name of each of the registration's entries.

Helm 4 applies on the server, and fails rather than change a field that another manager wrote: a caBundle from the
replicas or cert-manager, or a namespaceSelector from AKS. It does remove an entry whole, with such fields in it. So an
upgrade that would meet one renames the entries after its revision (enforce.r2.pods...), and later upgrades keep those
names. Leaving tls.mode=secret renames them too, or a rollback would meet the caBundle that is written next.

Without a cluster to look at, as under `helm template`, the names are the plain ones.
*/}}
{{- define "gpu-admission.entrySuffix" -}}
{{- $live := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" (include "gpu-admission.name" .) }}
{{- $statesBundle := eq .Values.tls.mode "secret" }}
{{- $conflicts := false }}
{{- $removable := true }}
{{- range dig "metadata" "managedFields" list $live }}
  {{- range $owned := dig "fieldsV1" "f:webhooks" dict . }}
    {{- $ownsBundle := hasKey (dig "f:clientConfig" dict $owned) "f:caBundle" }}
    {{- /* Tools that embed Helm use other manager names, so we know ours by a field that only the chart writes. */}}
    {{- if hasKey $owned "f:sideEffects" }}
      {{- if and $ownsBundle (not $statesBundle) }}{{ $conflicts = true }}{{ end }}
    {{- else }}
      {{- if or (hasKey $owned "f:namespaceSelector") (and $ownsBundle $statesBundle) }}{{ $conflicts = true }}{{ end }}
      {{- /* A manager that applies on the server owns the entry itself, which would stay behind, incomplete. */}}
      {{- if hasKey $owned "f:name" }}{{ $removable = false }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $revision := "" }}
{{- range $live.webhooks }}{{ $revision = regexFind "r[0-9]+[.]" .name | default $revision }}{{ end }}
{{- if and $conflicts $removable }}{{ $revision = printf "r%d." .Release.Revision }}{{ end }}
{{- $revision }}pods.gpu-admission.internal
{{- end }}
