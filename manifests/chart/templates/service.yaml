apiVersion: v1
kind: Service
metadata: {{- include "gpu-admission.metadata" . | nindent 2 }}
spec:
  selector: {{- include "gpu-admission.selector" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.service.port }}, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
    - {name: secure-metrics, port: {{ ternary 8445 8444 (eq (int .Values.service.port) 8444) }}, targetPort: secure-metrics}
