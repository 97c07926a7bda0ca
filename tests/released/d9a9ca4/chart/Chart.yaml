apiVersion: v2
name: gpu-admission
description: A GPU pod gets a working GPU, or fails fast and says why.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [gpu, nvidia, cuda, admission-webhook]
