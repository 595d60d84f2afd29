# Restores the backup of backup.yaml into a cluster of three shards. It is Ready once every key is loaded and checked.
apiVersion: valkey.io/v1alpha1
kind: ValkeyCluster
metadata:
  name: orders-sharded
spec:
  shards: 3
  replicas: 1
  bootstrap:
    backup:
      name: orders-first
    # Where that ValkeyBackup does not exist, name its folder, or one .rdb file, instead:
    # s3:
    #   bucket: backups
    #   region: eu-west-1
    #   credentialsSecret: s3
    #   path: valkey/shop/orders-1f0c9a2e/20270104-120000-orders-first
