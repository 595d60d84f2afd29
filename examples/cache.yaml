# A cache: one pod with no volume, which evicts the least recently used keys when it is full. Needs no cert-manager.
# A planned restart keeps the keys, by way of a temporary replica. A crash empties it.
#
# The Secret valkey-pages-binding has host, port, username and a generated password. Any plain client will do.
apiVersion: valkey.io/v1alpha1
kind: Valkey
metadata:
  name: pages
spec:
  resources:
    limits:
      # maxmemory is 60% of this, unless config sets it.
      memory: 256Mi
  config:
    maxmemory-policy: allkeys-lru
