# Every value of this release's chart. The test adds config.yaml as `config`, and tries each `tls.mode`.
defaultMode: audit
failurePolicy: Fail
timeoutSeconds: 7
namespaceSelector: {matchLabels: {tier: tenant}}
objectSelector: {matchLabels: {kind: batch}}
mutatingWebhookAnnotations: {owner: registration-owner}
image:
  repository: registry.example.com/gpu-admission
  tag: "0.2.0"
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
imagePullSecrets: [{name: registry}]
tls:
  mode: self-managed
  caSettleSeconds: 30
  issuerRef: {kind: ClusterIssuer, name: company}
  secretName: mine
  caBundle: the PEM of a CA
  clientCA: the PEM of another
replicas: 3
port: 10250
metricsPort: 9090
hostNetwork: true
service: {port: 8443}
extraArgs: [--drain-seconds=9]
topologySpreadConstraints: [{maxSkew: 2, topologyKey: example.com/rack, whenUnsatisfiable: ScheduleAnyway}]
podDisruptionBudget: {enabled: true, minAvailable: 67%, maxUnavailable: null}
serviceAccount: {create: true, name: webhook-account, annotations: {role: webhook-role}}
commonLabels: {cost-centre: common-label}
podLabels: {mesh: pod-label}
podAnnotations: {team: platform}
podSecurityContext: {fsGroup: 4321}
securityContext: {runAsUser: 1234}
logLevel: debug
extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
extraVolumes: [{name: company-ca, configMap: {name: company-ca-map}}]
extraVolumeMounts: [{name: company-ca, mountPath: /etc/company}]
resources: {limits: {memory: 1Gi}}
priorityClassName: system-cluster-critical
nodeSelector: {role: system}
tolerations: [{key: system, operator: Exists}]
affinity: {nodeAffinity: {}}
healer:
  maxTrials: 77
  extraArgs: [--host=0.0.0.0]
  serviceAccount: {create: true, name: healer-account, annotations: {role: healer-role}}
networkPolicy:
  enabled: true
  webhookFrom: [{ipBlock: {cidr: 192.0.2.0/24}}]
  metricsFrom: [{namespaceSelector: {}}]
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
  interval: 45s
  scrapeTimeout: 11s
  relabelings: [{action: labeldrop, regex: target-label}]
  metricRelabelings: [{action: labeldrop, regex: sample-label}]
alerts: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true, labels: {grafana_dashboard: gpus}}
canary: {resource: nvidia.com/gpu.shared, timeoutSeconds: 60}
