# kubectl apply -k certs: the same install as manifests/, with certificates from cert-manager.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - install.yaml
