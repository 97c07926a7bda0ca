{{- /* RBAC cannot narrow `patch` to a field, and with the whole registration the webhook could have every Secret sent to it. */}}
{{- if eq .Values.tls.mode "self-managed" }}
{{ include "gpu-admission.confine" (dict
  "root" . "name" (include "gpu-admission.name" .) "account" (include "gpu-admission.account" .) "topic" "registration"
  "group" "admissionregistration.k8s.io" "operations" (list "UPDATE") "resources" (list "mutatingwebhookconfigurations")
  "checks" (include "gpu-admission.onlyCaBundle" .)) }}
{{- end }}
