apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  generation: 1
  labels: {}
  name: c
spec:
  replicas: 1
  shards: 1
  tls:
    enabled: true
    issuerRef:
      kind: ClusterIssuer
      name: valkey-demo
status:
  binding:
    name: valkey-c-binding
  conditions:
  - lastTransitionTime: "2026-12-25T07:52:20Z"
    message: No pod starts until there is a valid certificate; TLSReady says why.
    observedGeneration: 1
    reason: AwaitingCertificate
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T07:52:20Z"
    message: Waiting for cert-manager to issue Certificate valkey-c-tls.
    observedGeneration: 1
    reason: Issuing
    status: "False"
    type: TLSReady
  - lastTransitionTime: "2026-12-25T07:52:20Z"
    message: Waiting for a valid certificate; TLSReady says why.
    observedGeneration: 1
    reason: AwaitingCertificate
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-25T07:52:20Z"
    message: No fault is known.
    observedGeneration: 1
    reason: Healthy
    status: "False"
    type: Degraded
  observedGeneration: 1
  readyShards: 0
  state: Initializing
  tls:
    issuer: 'Not followed: in namespaced mode the operator cannot read a ClusterIssuer.
      A new CA arrives with the next renewal.'
    mode: TLS
    phase: Pending
    trust: []
  updated: 0/0
