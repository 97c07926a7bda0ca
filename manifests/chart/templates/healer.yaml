{{- if (.Values.config.healing | default dict).hold }}
{{- $class := include "gpu-admission.trialClass" . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gpu-admission.healerMetadata" . | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "gpu-admission.healerSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpu-admission.podLabels" (list . (include "gpu-admission.healerSelector" . | fromYaml)) | nindent 8 }}
      {{- /* The policy on trials takes a new image at once, while a mounted config lags by a minute. So restart. */}}
      {{- $image := dict "gpu-admission/trial-image" (include "gpu-admission.trialImages" . | fromJsonArray | join " ") }}
      annotations: {{- toYaml (merge $image (.Values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "gpu-admission.healerAccount" . | quote }}
      enableServiceLinks: false
      {{- with .Values.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- include "gpu-admission.healerScheduling" . | nindent 6 }}
      containers:
        - name: healer
          image: {{ include "gpu-admission.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - heal
            - --config=/etc/gpu-admission/config/config.yaml
            {{- include "gpu-admission.metricsFlags" . | nindent 12 }}
            {{- with (.Values.healer).extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env: {{- include "gpu-admission.env" . | nindent 12 }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
            - {name: secure-metrics, containerPort: {{ include "gpu-admission.securePort" . }}}
          {{- include "gpu-admission.healthProbes" . | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "gpu-admission.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpu-admission/config, readOnly: true}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ include "gpu-admission.name" . }}}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
# It has the same labels as the webhook's Service, so one ServiceMonitor scrapes both.
apiVersion: v1
kind: Service
metadata: {{- include "gpu-admission.healerMetadata" . | nindent 2 }}
spec:
  selector: {{- include "gpu-admission.healerSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: secure-metrics, port: 8444, targetPort: secure-metrics}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ $class }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
value: 1000000000 # the highest allowed, so that no tenant preempts a hold to get its broken GPU
preemptionPolicy: Never
description: For gpu-admission's trial pods, which get a freed GPU first and never preempt.
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: {{ $class }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpu-admission.labels" . | nindent 4 }}
spec:
  hard: {pods: "{{ int ((.Values.healer).maxTrials | default 512) }}"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ $class }}]}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "gpu-admission.healerMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "gpu-admission.healerSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: metrics}, {port: secure-metrics}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
