{{- /* The release's namespace is never patched, so this pod states what the webhook would give it. */}}
{{- $config := include "gpu-admission.config" . | fromYaml }}
{{- $class := dig "runtimeClassName" "nvidia" $config }}
{{- $tolerations := list (dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule") }}
{{- $name := printf "%s-canary" (include "gpu-admission.name" .) }}
{{- $labels := dict "app.kubernetes.io/name" $name "sidecar.istio.io/inject" "false" }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpu-admission.podLabels" (list . $labels) | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  activeDeadlineSeconds: {{ .Values.canary.timeoutSeconds }} # a failed pull or sandbox would wait forever
  automountServiceAccountToken: false
  {{- with .Values.podSecurityContext }}
  securityContext: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if and $class (lookup "node.k8s.io/v1" "RuntimeClass" "" $class) }}
  runtimeClassName: {{ $class }}
  {{- end }}
  tolerations: {{ dig "tolerations" $tolerations $config | toJson }}
  {{- with $config.probe.imagePullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - {{ ternary (dict "name" .) . (kindIs "string" .) | toJson }}
    {{- end }}
  {{- end }}
  containers:
    - name: cuda-probe
      image: {{ $config.probe.image | quote }}
      imagePullPolicy: {{ $config.probe.imagePullPolicy }}
      command: [python, -m, webhook.probe, --termination-log, /dev/termination-log]
      env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
      resources:
        limits: {{ dict .Values.canary.resource 1 | toJson }}
      securityContext: {{- include "gpu-admission.securityContext" . | nindent 8 }}
