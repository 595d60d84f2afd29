# A nightly backup, of which a week is kept, on a resource that cannot be deleted by accident. See docs/backups.md.
# It needs the Secret s3, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
apiVersion: valkey.io/v1alpha1
kind: Valkey
metadata:
  name: orders
spec:
  replicas: 1
  persistence:
    size: 1Gi
  deletionProtection: true
  backup:
    schedule: "0 3 * * *"
    timeZone: Europe/Berlin
    retention:
      keep: 7
    s3:
      bucket: backups
      prefix: valkey
      region: eu-west-1
      credentialsSecret: s3
---
# One more, now. `kubectl valkey backup orders --name orders-first` makes the same.
apiVersion: valkey.io/v1alpha1
kind: ValkeyBackup
metadata:
  name: orders-first
spec:
  source:
    kind: Valkey
    name: orders
