apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  generation: 1
  labels: {}
  name: noissuer
spec:
  shards: 1
  tls:
    enabled: true
    issuerRef:
      name: absent
status:
  binding:
    name: valkey-noissuer-binding
  conditions:
  - lastTransitionTime: "2026-12-25T07:52:19Z"
    message: No pod starts until there is a valid certificate; TLSReady says why.
    observedGeneration: 1
    reason: AwaitingCertificate
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-25T07:52:19Z"
    message: Issuer absent does not exist in this namespace. Create it, or mend the
      name and kind in spec.tls.issuerRef.
    observedGeneration: 1
    reason: IssuerNotFound
    status: "False"
    type: TLSReady
  - lastTransitionTime: "2026-12-25T07:52:19Z"
    message: Waiting for a valid certificate; TLSReady says why.
    observedGeneration: 1
    reason: AwaitingCertificate
    status: "True"
    type: Progressing
  - lastTransitionTime: "2026-12-25T07:52:19Z"
    message: No fault is known.
    observedGeneration: 1
    reason: Healthy
    status: "False"
    type: Degraded
  observedGeneration: 1
  readyShards: 0
  state: Initializing
  tls:
    issuer: 'Not followed: it does not exist. A new CA arrives with the next renewal.'
    mode: TLS
    phase: Pending
    trust: []
  updated: 0/0
