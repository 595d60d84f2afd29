# A manifest as written for valkey-io/valkey-operator 0.6. See docs/migrating.md.
# It needs the Secrets valkey-tls (tls.crt, tls.key, ca.crt) and sample-users (admin).
apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  name: sample
spec:
  shards: 3
  replicas: 1
  workloadType: StatefulSet
  networking:
    tls:
      certificates:
        server:
          secretName: valkey-tls
  config:
    maxmemory: 100mb
    maxmemory-policy: allkeys-lfu
  resources:
    requests: {cpu: 10m, memory: 128Mi}
  users:
    - name: admin
      enabled: true
      passwordSecret: {name: sample-users, keys: [admin]}
      commands: {allow: ["@all"]}
      keys: {readWrite: ["*"]}
      channels: {patterns: ["*"]}
  scheduling:
    tolerations:
      - {key: dedicated, operator: Equal, value: valkey, effect: NoSchedule}
    nodeSelector: {kubernetes.io/os: linux}
    node:
      spread:
        pods: {mode: Preferred}
  podDisruptionBudget:
    mode: Cluster
  terminationGracePeriodSeconds: 45
  containers:
    - name: server
      env:
        - {name: TZ, value: UTC}
