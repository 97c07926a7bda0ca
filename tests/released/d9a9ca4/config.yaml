# Every key of this release's config.
apiVersion: gpu-admission/v1
auditOnly: false
gpuResources: [nvidia.com/gpu, nvidia.com/mig-*, example.com/gpu]
deviceClasses: [gpu.nvidia.com]
exemptNamespaces: [kube-system]
runtimeClassName: nvidia
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  - {key: sku, operator: Equal, value: gpu, effect: NoExecute, tolerationSeconds: 60}
driverCapabilities: [compute, utility, video]
unrequestedGpus: warn
sharedMemory: mount
probe:
  image: registry.example.com/gpu-admission:0.2.0
  imagePullPolicy: Always
  imagePullSecrets: [first, {name: second}]
  placement: init
  onFailure: fail
  timeoutSeconds: 90
  loaderHook: true
  build: warn
  watch: false
deny: []
podOverrides: true
healing: {hold: true, evict: true, taint: true, condition: true, maxNodesPercent: 100, schedulerName: default-scheduler}
pools:
  - name: h100
    nodeLabels: {example.com/gpu: h100}
    runtimeClassName: nvidia
    tolerations: [{key: example.com/h100, operator: Exists, effect: NoSchedule}]
    driverCapabilities: [compute, utility]
    probe: {image: "registry.example.com/h100/gpu-admission:0.2.0"}
overrides:
  - namespaces: [media-*]
    runtimeClassName: ""
    tolerations: []
    driverCapabilities: [all]
    unrequestedGpus: hide
    sharedMemory: warn
    probe: {placement: inline, onFailure: warn, loaderHook: false, build: none, watch: true}
    deny: [privileged-gpu-container]
    podOverrides: false
