apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  generation: 2
  labels: {}
  name: c
spec:
  replicas: 1
  resources:
    requests:
      memory: 20Mi
  rollout:
    paused: true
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
  - lastTransitionTime: "2026-12-25T07:52:25Z"
    message: All slots are served.
    observedGeneration: 1
    reason: Serving
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-25T07:52:21Z"
    message: The certificate is valid until 2027-03-25T07:52:21Z.
    observedGeneration: 1
    reason: CertificateValid
    status: "True"
    type: TLSReady
  - lastTransitionTime: "2026-12-25T07:52:25Z"
    message: Nothing is under way.
    observedGeneration: 1
    reason: Settled
    status: "False"
    type: Progressing
  - lastTransitionTime: "2026-12-25T07:52:20Z"
    message: No fault is known.
    observedGeneration: 1
    reason: Healthy
    status: "False"
    type: Degraded
  observedGeneration: 1
  readyShards: 1
  state: Ready
  tls:
    fingerprint: ecf9dfeb0f58efcd31afc28b7100ced801475083940ddd1bbfd9b78d708810de
    issuer: 'Not followed: in namespaced mode the operator cannot read a ClusterIssuer.
      A new CA arrives with the next renewal.'
    mode: TLS
    notAfter: "2027-03-25T07:52:21Z"
    notBefore: "2026-12-25T07:52:21Z"
    phase: Current
    renewalTime: "2027-02-23T07:52:21Z"
    revision: 1
    trust:
    - fingerprint: 5d89de8e9ffffeb54586d5653fa53a200cabceeb489ebc0b80c81b294c4c162e
      notAfter: "2027-12-25T07:50:34Z"
      subject: CN=Valkey demo CA
    updatedNodes: 2
  updated: 2/2
