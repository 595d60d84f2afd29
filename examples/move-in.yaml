# Follows a running Redis or Valkey, and serves its keys read-only. Removing `bootstrap` cuts over. See docs/migrating.md.
# It needs the old server's password in a Secret of this namespace.
apiVersion: valkey.io/v1alpha1
kind: Valkey
metadata:
  name: sessions
spec:
  replicas: 1
  persistence:
    size: 1Gi
  bootstrap:
    replicaOf:
      host: old-redis-master
      passwordSecret:
        name: old-redis
        key: redis-password
