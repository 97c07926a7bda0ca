{{- $name := include "gpu-admission.name" . }}
{{- $selfManaged := eq .Values.tls.mode "self-managed" }}
{{- if eq (int .Values.port) (int .Values.metricsPort) }}{{ fail "port and metricsPort must differ" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "gpu-admission.selector" . | nindent 6 }}
  strategy:
    {{- /* On the host's network a new pod needs an old one's ports. */}}
    rollingUpdate: {maxSurge: {{ ternary 0 1 .Values.hostNetwork }}, maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}}
  template:
    metadata:
      labels: {{- include "gpu-admission.podLabels" (list . dict) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gpu-admission.account" . | quote }}
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "hostNetwork" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints: {{- include "gpu-admission.spread" . | nindent 8 }}
      containers:
        - name: webhook
          image: {{ include "gpu-admission.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/gpu-admission/config/config.yaml
            - --port={{ .Values.port }}
            {{- include "gpu-admission.metricsFlags" . | nindent 12 }}
            {{- if $selfManaged }}
            - --self-managed-tls={{ $name }}
            - --ca-settle-seconds={{ .Values.tls.caSettleSeconds }}
            {{- else }}
            - --tls-cert-file=/etc/gpu-admission/tls/tls.crt
            - --tls-key-file=/etc/gpu-admission/tls/tls.key
            {{- end }}
            {{- if .Values.tls.clientCA }}
            - --client-ca-file=/etc/gpu-admission/config/client-ca.crt
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env: {{- include "gpu-admission.env" . | nindent 12 }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}}
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
            - {name: secure-metrics, containerPort: {{ include "gpu-admission.securePort" . }}}
          {{- include "gpu-admission.healthProbes" . | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "gpu-admission.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpu-admission/config, readOnly: true}
            {{- if not $selfManaged }}
            - {name: tls, mountPath: /etc/gpu-admission/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if eq .Values.tls.mode "cert-manager" }}
        - name: tls
          secret: {secretName: {{ $name }}-tls}
        {{- else if not $selfManaged }}
        - name: tls
          secret: {secretName: {{ required "tls.mode=secret needs tls.secretName" .Values.tls.secretName | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
