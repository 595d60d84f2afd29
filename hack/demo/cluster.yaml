apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  name: demo
spec:
  shards: 3
  replicas: 1
  tls:
    enabled: true
    issuerRef: {name: valkey-demo, kind: ClusterIssuer}
