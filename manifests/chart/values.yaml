# What happens in a namespace without the label gpu-admission/mode: disabled, audit or enforce.
defaultMode: disabled

# With the webhook down, Ignore admits GPU pods unpatched and Fail refuses them. Audit never refuses.
failurePolicy: Ignore

service:
  port: 443

# The cluster-wide config, reloaded live. docs/configuration.md has every key.
config:
  # The registration reads these two, so they are spelled out here.
  gpuResources: [nvidia.com/gpu, nvidia.com/gpu.shared, nvidia.com/mig-*, nvshare.com/gpu]
  exemptNamespaces: [kube-system, gpu-operator, gpu-operator-resources, nvidia-gpu-operator, kai-resource-reservation]
