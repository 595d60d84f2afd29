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
