# The comment above a value is its row in README.md: run `make manifests` after a change.

# What happens in a namespace without the label `gpu-admission/mode`: `disabled`, `audit` or `enforce`.
defaultMode: disabled
# With the webhook down, `Ignore` admits GPU pods unpatched and `Fail` refuses them. Audit never refuses.
failurePolicy: Ignore
# How long the API server waits for the webhook, from 1 to 30.
timeoutSeconds: 5
# A label selector that namespaces must match as well. It never opts a namespace in.
namespaceSelector: {}
# A label selector that pods must match as well. Authors choose their pods' labels, so it lets them past `deny` and `hide`.
objectSelector: {}
# Annotations on the MutatingWebhookConfiguration.
mutatingWebhookAnnotations: {}

# The cluster-wide config, reloaded live. docs/reference/configuration.md has every key.
config:
  # The registration reads these two, so they are spelled out here.
  gpuResources: [nvidia.com/gpu, nvidia.com/gpu.shared, nvidia.com/mig-*, nvshare.com/gpu]
  exemptNamespaces: [kube-system, gpu-operator, gpu-operator-resources, nvidia-gpu-operator, kai-resource-reservation]

image:
  # The image of the webhook and the healer, and of the probe too unless `config.probe.image` names another.
  repository: localhost/gpu-admission
  # Empty is the chart's appVersion.
  tag: ""
  # As `sha256:...`. It decides what is pulled, whatever the tag.
  digest: ""
  # `Always`, `IfNotPresent` or `Never`.
  pullPolicy: IfNotPresent
# For the webhook, the healer and the hook. GPU pods use `config.probe.imagePullSecrets`.
imagePullSecrets: []

tls:
  # `self-managed`, `cert-manager` or `secret`.
  mode: self-managed
  # For `self-managed`: a new CA is published this long before its use, and the old one is kept ten times as long.
  caSettleSeconds: 60
  # For `cert-manager`: your issuer, instead of a CA of the chart's own.
  issuerRef: {}
  # For `secret`: your `kubernetes.io/tls` Secret.
  secretName: ""
  # For `secret`: the PEM of the CA that signed it.
  caBundle: ""
  # The PEM of a CA. Only clients with a certificate from it are admitted.
  clientCA: ""

# The number of the webhook's pods.
replicas: 2
# The port on which they answer the API server.
port: 8443
# The port for health checks, and for the metrics that name no namespace, node or GPU.
metricsPort: 8080
# The port for every metric, over TLS and for a token. Empty is 8444, or the next one that the two above leave free.
secureMetricsPort: null
# Puts the webhook on the host's network, for a control plane that cannot reach pod addresses.
hostNetwork: false
service:
  # The Service's port for the API server.
  port: 443
# More flags for `gpu-admission serve`.
extraArgs: []
# For the webhook. Empty prefers different nodes and zones. A constraint without a `labelSelector` gets the webhook's.
topologySpreadConstraints: []
podDisruptionBudget:
  # A PodDisruptionBudget for the webhook.
  enabled: true
  # A number or a percentage. Set this or `maxUnavailable`.
  minAvailable: null
  # A number or a percentage. With neither set, it is 1.
  maxUnavailable: null
serviceAccount:
  # `false` uses one that exists. The chart still binds the webhook's rights to it.
  create: true
  # Empty is `gpu-admission`.
  name: ""
  # Annotations on it.
  annotations: {}

# Labels on every object and pod of the chart.
commonLabels: {}
# Labels on every pod of the chart.
podLabels: {}
# Annotations on the pods of the webhook and the healer.
podAnnotations: {}
# The security context of every pod of the chart.
podSecurityContext: {}
# That of their containers. It is merged over ours, which meets Pod Security `restricted` and has a read-only root.
securityContext: {}
# `debug`, `info`, `warning` or `error`, for the webhook and the healer. `debug` adds each request to the API server.
logLevel: info
# More variables for the webhook, the healer and the hook.
extraEnv: []
# More volumes for the webhook, the healer and the hook.
extraVolumes: []
# Where to mount them.
extraVolumeMounts: []
# For the webhook, the healer and the hook.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
# For the webhook, the healer and the hook.
priorityClassName: ""
# For the webhook, the healer and the hook.
nodeSelector: {kubernetes.io/os: linux}
# For the webhook, the healer and the hook. GPU pods get `config.tolerations`.
tolerations: []
# For the webhook, the healer and the hook.
affinity: {}

healer:
  # A quota on the healer's trial pods, in case of a bug. A node under test needs one for each GPU.
  maxTrials: 512
  # More flags for `gpu-admission heal`.
  extraArgs: []
  serviceAccount:
    # `false` uses one that exists. The chart still binds the healer's rights to it, and confines it.
    create: true
    # Empty is `gpu-admission-healer`. It must differ from the webhook's.
    name: ""
    # Annotations on it.
    annotations: {}

networkPolicy:
  # NetworkPolicies for the webhook and the healer.
  enabled: false
  # The peers that may call the webhook. Empty is anywhere, as no selector can name the API server.
  webhookFrom: []
  # The peers that may read metrics. Empty is anywhere.
  metricsFrom: []

serviceMonitor:
  # A ServiceMonitor for the Prometheus operator, which scrapes the webhook and the healer, and an account for it.
  enabled: false
  # Labels on it.
  labels: {}
  # Such as `30s`. Empty is Prometheus's own.
  interval: ""
  # Such as `10s`. Empty is Prometheus's own.
  scrapeTimeout: ""
  # Applied to the targets before a scrape.
  relabelings: []
  # Applied to the samples.
  metricRelabelings: []

alerts:
  # A PrometheusRule with our alerts.
  enabled: false
  # Labels on it.
  labels: {}

dashboard:
  # A ConfigMap with a Grafana dashboard.
  enabled: false
  # Labels on it, for the sidecar that loads such ConfigMaps.
  labels: {grafana_dashboard: "1"}

canary:
  # The GPU resource that the pod of `helm test` asks for.
  resource: nvidia.com/gpu
  # How long that pod may take.
  timeoutSeconds: 180
