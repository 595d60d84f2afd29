apiVersion: v2
name: valkey-tls-operator
description: Runs Valkey and rotates its TLS certificates
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
keywords: [valkey, tls, cert-manager, operator]
