# The part of the ClusterServiceVersion that cannot be derived from the chart.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    capabilities: Seamless Upgrades
    categories: Database,Security
    description: Runs Valkey and rotates its TLS certificates
    operatorframework.io/suggested-namespace: valkey-system
    # A console then offers no form to create one.
    operators.operatorframework.io/internal-objects: '["valkeynodes.valkey.io"]'
spec:
  displayName: Valkey TLS Operator
  description: |
    Runs Valkey and owns the life of its TLS certificates: it renews a certificate or replaces a CA,
    replicas first, and checks what each node then serves.

    A Valkey is one primary and its replicas, a ValkeyPool is several for clients that spread keys
    themselves, and a ValkeyCluster runs in cluster mode. A ValkeyNode shows what one pod serves,
    and a ValkeyBackup takes a backup to an S3 bucket.

    A bundle cannot hold an admission policy, so deletionProtection is enforced only once you have
    applied deploy/deletion-policy.yaml from the operator's source.

    Certificates come from a Secret of yours or from cert-manager. cert-manager is found at run
    time and is not a declared dependency, since OLM v1 refuses bundles that declare any.
  maturity: alpha
  provider:
    name: valkey-tls-operator
  installModes:
    - {type: OwnNamespace, supported: false}
    - {type: SingleNamespace, supported: false}
    - {type: MultiNamespace, supported: false}
    - {type: AllNamespaces, supported: true}
