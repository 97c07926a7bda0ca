- id: gpu-admission-check
  name: gpu-admission check
  description: Find what would keep the pods in Kubernetes manifests from a working GPU.
  entry: gpu-admission check
  language: python
  types: [yaml]
  exclude: (^|/)templates/  # a Helm chart's are not YAML until they are rendered
  require_serial: true  # one run, so that a pod's DRA claim may be in another file
