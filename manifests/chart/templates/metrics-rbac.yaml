{{- $name := printf "%s-metrics" (include "gpu-admission.name" .) }}
# Bind a scraper's account to this, and its token may read every series on the secure port.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- if .Values.serviceMonitor.enabled }}
---
{{ include "gpu-admission.serviceAccount" (dict "root" . "name" $name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
# Kubernetes fills in the token. The ServiceMonitor cannot use Prometheus's own, as OpenShift refuses bearerTokenFile.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
  annotations: {kubernetes.io/service-account.name: {{ $name }}}
type: kubernetes.io/service-account-token
{{- end }}
