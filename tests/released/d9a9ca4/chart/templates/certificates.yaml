{{- $name := include "gpu-admission.name" . }}
{{- if eq .Values.tls.mode "self-managed" }}
# The replicas fill this in. It is made here because RBAC cannot limit `create` to one name.
apiVersion: v1
kind: Secret
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
type: Opaque
{{- else if eq .Values.tls.mode "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef: {{ .Values.tls.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
{{- if not .Values.tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  # The key outlives a renewal, so that the bundle and the served certificate never disagree.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
