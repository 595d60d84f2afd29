# What a console offers as a start for each kind that users write. Only the backup needs anything else to exist.
apiVersion: valkey.io/v1alpha1
kind: Valkey
metadata:
  name: cache
spec:
  replicas: 1
---
apiVersion: valkey.io/v1alpha1
kind: ValkeyPool
metadata:
  name: pool
spec:
  shards: 3
  replicas: 1
---
apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  name: plain
spec:
  shards: 3
  replicas: 1
---
apiVersion: valkey.io/v1alpha1
kind: ValkeyBackup
metadata:
  name: cache-first
spec:
  source:
    kind: Valkey
    name: cache
