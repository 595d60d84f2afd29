apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  generation: 1
  labels: {}
  name: nosecret
spec:
  shards: 1
  tls:
    enabled: true
    existingSecret: my-tls
status:
  binding:
    name: valkey-nosecret-binding
  conditions:
  - lastTransitionTime: "2026-12-25T07:52:18Z"
    message: No pod starts until there is a valid certificate; TLSReady says why.
    observedGeneration: 1
    reason: AwaitingCertificate
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T07:52:18Z"
    message: Secret my-tls does not exist in this namespace. Create it, or mend spec.tls.existingSecret.
    observedGeneration: 1
    reason: SecretMissing
    status: "False"
    type: TLSReady
  - lastTransitionTime: "2026-12-25T07:52:18Z"
    message: Waiting for a valid certificate; TLSReady says why.
    observedGeneration: 1
    reason: AwaitingCertificate
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-25T07:52:18Z"
    message: No fault is known.
    observedGeneration: 1
    reason: Healthy
    status: "False"
    type: Degraded
  observedGeneration: 1
  readyShards: 0
  state: Initializing
  tls:
    mode: TLS
    phase: Pending
    trust: []
  updated: 0/0
