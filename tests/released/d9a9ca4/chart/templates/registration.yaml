{{- /* The API server routes by namespace label, so the webhook keeps no namespace cache. */}}
{{- $label := "gpu-admission/mode" }}
{{- $entries := list
  (dict "name" "enforce" "mode" "enforce" "select" (list (dict "key" $label "operator" "In" "values" (list "enforce"))))
  (dict "name" "audit" "mode" "audit" "select" (list
    (dict "key" $label "operator" "Exists")
    (dict "key" $label "operator" "NotIn" "values" (list "enforce" "disabled"))))
}}
{{- /* AKS's admissions enforcer is turned off below, so we leave out AKS's own namespaces as it would have. */}}
{{- $notAks := dict "key" "kubernetes.azure.com/managedby" "operator" "NotIn" "values" (list "aks") }}
{{- if ne .Values.defaultMode "disabled" }}
{{- $entries = append $entries
  (dict "name" "unlabelled" "mode" .Values.defaultMode "select" (list (dict "key" $label "operator" "DoesNotExist") $notAks))
}}
{{- end }}
{{- $exempt := append (.Values.config.exemptNamespaces | default list) .Release.Namespace | uniq }}
{{- $system := concat $exempt (list "kube-system" "kube-public" "kube-node-lease") | uniq }}
{{- $namespaceTerms := include "gpu-admission.terms" .Values.namespaceSelector | fromJsonArray }}
{{- $podTerms := include "gpu-admission.terms" .Values.objectSelector | fromJsonArray }}
{{- /* Without this, AKS rewrites each namespaceSelector, and Helm 4 cannot upgrade. */}}
{{- $annotations := dict "admissions.enforcer/disabled" "true" }}
{{- if eq .Values.tls.mode "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "gpu-admission.name" .)) }}
{{- end }}
{{- $suffix := include "gpu-admission.entrySuffix" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "gpu-admission.name" . }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
  annotations: {{- toYaml (merge $annotations (.Values.mutatingWebhookAnnotations | default dict)) | nindent 4 }}
webhooks:
{{- range $entries }}
  {{- $enforces := eq .mode "enforce" }}
  - name: {{ .name }}.{{ $suffix }}
    {{- include "gpu-admission.call" (list $ (ternary "/mutate" "/audit" $enforces)) | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
      {{- if include "gpu-admission.isGuarded" $ }}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE], scope: Namespaced}
      {{- end }}
    namespaceSelector:
      matchExpressions:
        {{- toYaml (concat .select $namespaceTerms) | nindent 8 }}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $exempt }}}
    {{- with $podTerms }}
    objectSelector:
      matchExpressions: {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if ne ($.Values.config.unrequestedGpus | default "") "hide" }}
    matchConditions:
      - name: may-want-a-gpu
        expression: |- {{- include "gpu-admission.mayWantGpu" $ | nindent 10 }}
    {{- end }}
    failurePolicy: {{ ternary $.Values.failurePolicy "Ignore" (and $enforces (not $.Values.config.auditOnly)) }}
    reinvocationPolicy: IfNeeded
{{- end }}
  - name: restore.{{ $suffix }}
    {{- include "gpu-admission.call" (list $ "/restore") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE], scope: Namespaced}
    {{- /* Not by the mode label: a pod may have been patched before its namespace's mode changed. */}}
    namespaceSelector:
      matchExpressions:
        {{- toYaml (prepend $namespaceTerms $notAks) | nindent 8 }}
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $system }}}
    objectSelector:
      matchLabels: {gpu-admission/mutated: "true"}
      {{- with $podTerms }}
      matchExpressions: {{- toYaml . | nindent 8 }}
      {{- end }}
    matchConditions:
      - name: changes-the-spec # most updates are to labels or finalizers, and must not wait for us
        expression: object.spec != oldObject.spec
    failurePolicy: Ignore
