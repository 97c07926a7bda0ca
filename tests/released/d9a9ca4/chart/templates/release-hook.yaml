{{- /*
Trials go with the healer's Deployment, which owns them. A taint or a condition has no owner, so this Job removes
them. It runs after the healer has lost its rights, so that nothing can put them back.

Helm stores a delete hook when it installs or upgrades, so that one is here whenever there may be marks. The upgrade
hook is here only if the healer is losing a right to mark nodes, or if the last Job failed and so is still there.
*/}}
{{- $name := include "gpu-admission.releaser" . }}
{{- $healing := .Values.config.healing | default dict }}
{{- $isDue := not (empty (lookup "batch/v1" "Job" .Release.Namespace $name)) }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (include "gpu-admission.healer" .)).rules }}
  {{- $losesTaint := and (has "nodes" .resources) (not $healing.taint) }}
  {{- $losesCondition := and (has "nodes/status" .resources) (not $healing.condition) }}
  {{- if and (has "patch" .verbs) (or $losesTaint $losesCondition) }}{{ $isDue = true }}{{ end }}
{{- end }}
{{- if or $isDue $healing.taint $healing.condition }}
{{- $hook := dict
  "helm.sh/hook" (ternary "post-install,post-upgrade,post-delete" "post-delete" $isDue)
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- /* The policies come before the rights that they confine, and the Job comes last. */}}
{{- $confined := dict "root" . "name" $name "account" $name "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
{{- $metadata := dict "name" $name "labels" (include "gpu-admission.labels" . | fromYaml) "annotations" $hook }}
{{- $namespaced := merge (dict "namespace" .Release.Namespace) $metadata }}
{{ include "gpu-admission.confine" (merge (dict
  "topic" "marks" "operations" (list "UPDATE") "resources" (list "nodes" "nodes/status")
  "checks" (include "gpu-admission.onlyOurMarks" (dict "root" . "mayAdd" false))) $confined) }}
---
{{ include "gpu-admission.confine" (merge (dict
  "topic" "deletes" "operations" (list "DELETE") "resources" (list "pods")
  "checks" (include "gpu-admission.deletesOnlyTrials" .)) $confined) }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $namespaced | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $namespaced | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $namespaced | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
{{- $last := dict
  "helm.sh/hook-weight" "1"
  "helm.sh/hook-output-log-policy" "hook-failed"
  "gpu-admission/if-this-failed" (printf "run: gpu-admission nodes --release -n %s" .Release.Namespace) }}
apiVersion: batch/v1
kind: Job
metadata: {{- toYaml (merge (dict "annotations" $last) $namespaced) | nindent 2 }}
spec:
  activeDeadlineSeconds: 90 # a pod that cannot be scheduled, or cannot pull its image, would keep Helm waiting
  backoffLimit: 2
  template:
    metadata:
      {{- /* A sidecar would never exit. */}}
      {{- $labels := dict "app.kubernetes.io/name" $name "sidecar.istio.io/inject" "false" }}
      labels: {{- include "gpu-admission.podLabels" (list . $labels) | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- include "gpu-admission.healerScheduling" . | nindent 6 }}
      containers:
        - name: release
          image: {{ include "gpu-admission.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [nodes, --release, --namespace={{ .Release.Namespace }}]
          env: {{- include "gpu-admission.env" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "gpu-admission.securityContext" . | nindent 12 }}
          {{- with .Values.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with .Values.extraVolumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
