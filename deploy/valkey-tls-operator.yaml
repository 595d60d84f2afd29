# Generated from the chart by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: valkey-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: valkey-tls-operator
  namespace: "valkey-system"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: valkeybackups.valkey.io
spec:
  group: valkey.io
  names:
    kind: ValkeyBackup
    plural: valkeybackups
    shortNames:
    - vkb
    singular: valkeybackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.source.name
      name: Source
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.keys
      name: Keys
      type: integer
    - jsonPath: .status.size
      name: Size
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.path
      name: Path
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One backup of a resource, to the bucket in its spec.backup. Deleting
          this deletes nothing in the bucket.
        properties:
          spec:
            properties:
              source:
                description: A resource in the same namespace.
                properties:
                  kind:
                    enum:
                    - ValkeyCluster
                    - Valkey
                    - ValkeyPool
                    type: string
                  name:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - kind
                - name
                type: object
            required:
            - source
            type: object
            x-kubernetes-validations:
            - message: 'a backup''s spec cannot change: create another ValkeyBackup'
              rule: self == oldSelf
          status:
            nullable: true
            properties:
              completedAt:
                description: When it completed or failed.
                nullable: true
                type: string
              job:
                description: The Job that makes it.
                nullable: true
                type: string
              keys:
                format: int64
                nullable: true
                type: integer
              message:
                description: What it waits for, or why it failed.
                nullable: true
                type: string
              path:
                description: Its folder, from the root of the bucket.
                nullable: true
                type: string
              phase:
                enum:
                - Pending
                - Running
                - Completed
                - Failed
                type: string
              s3:
                description: A bucket of Amazon S3, or of a server with its API.
                nullable: true
                properties:
                  bucket:
                    maxLength: 255
                    pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                    type: string
                  caBundle:
                    description: 'The roots that the endpoint is verified by. Default:
                      the public ones.'
                    nullable: true
                    properties:
                      configMapName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: Default ca.crt.
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of configMapName and secretName
                      rule: has(self.configMapName) != has(self.secretName)
                  credentialsSecret:
                    description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                  endpoint:
                    description: 'Such as https://s3.example.com. Default: Amazon''s
                      for the region.'
                    maxLength: 400
                    nullable: true
                    pattern: ^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$
                    type: string
                  prefix:
                    description: The folder in the bucket.
                    maxLength: 400
                    nullable: true
                    type: string
                  region:
                    description: Default us-east-1.
                    maxLength: 64
                    nullable: true
                    pattern: ^[-_a-zA-Z0-9]*$
                    type: string
                required:
                - bucket
                type: object
              size:
                description: Of all its RDB files, in bytes.
                format: int64
                nullable: true
                type: integer
              sourceUID:
                description: Tells its source from a later resource of the same name.
                nullable: true
                type: string
              startedAt:
                nullable: true
                type: string
            required:
            - phase
            type: object
        required:
        - spec
        title: ValkeyBackup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: valkeyclusters.valkey.io
spec:
  group: valkey.io
  names:
    kind: ValkeyCluster
    plural: valkeyclusters
    shortNames:
    - vkc
    singular: valkeycluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.readyShards
      name: Ready shards
      type: integer
    - jsonPath: .status.tls.mode
      name: TLS
      type: string
    - jsonPath: .status.tls.served.revision
      name: Revision
      type: integer
    - jsonPath: .status.updated
      name: Updated
      type: string
    - jsonPath: .status.tls.served.notAfter
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.version
      name: Version
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A sharded Valkey cluster, and the life of its TLS certificates.
        properties:
          spec:
            description: A sharded Valkey cluster, and the life of its TLS certificates.
            properties:
              backup:
                description: Backups to a bucket. Each ValkeyBackup of this resource
                  goes there.
                nullable: true
                properties:
                  resources:
                    description: Requests and limits of the Jobs' container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retention:
                    description: Without it, no backup is ever deleted.
                    nullable: true
                    properties:
                      keep:
                        description: How many completed backups stay.
                        format: int32
                        maximum: 10000
                        minimum: 1
                        type: integer
                    required:
                    - keep
                    type: object
                  s3:
                    description: A bucket of Amazon S3, or of a server with its API.
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      caBundle:
                        description: 'The roots that the endpoint is verified by.
                          Default: the public ones.'
                        nullable: true
                        properties:
                          configMapName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: Default ca.crt.
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of configMapName and secretName
                          rule: has(self.configMapName) != has(self.secretName)
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        maxLength: 253
                        nullable: true
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                        type: string
                      endpoint:
                        description: 'Such as https://s3.example.com. Default: Amazon''s
                          for the region.'
                        maxLength: 400
                        nullable: true
                        pattern: ^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$
                        type: string
                      prefix:
                        description: The folder in the bucket.
                        maxLength: 400
                        nullable: true
                        type: string
                      region:
                        description: Default us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[-_a-zA-Z0-9]*$
                        type: string
                    required:
                    - bucket
                    type: object
                  schedule:
                    description: 'When to back up, as five cron fields. Default: only
                      on demand.'
                    maxLength: 256
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The Jobs' service account, whose cloud identity stands
                      in for credentialsSecret.
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                  timeZone:
                    description: An IANA time zone. Default UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                required:
                - s3
                type: object
              bootstrap:
                description: Where a new resource gets its first data. No client gets
                  in until that is loaded, and it is loaded only once.
                nullable: true
                properties:
                  backup:
                    description: A ValkeyBackup in the same namespace.
                    nullable: true
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  replicaOf:
                    description: A running Redis or Valkey to follow. Removing this
                      cuts over.
                    nullable: true
                    properties:
                      host:
                        maxLength: 253
                        pattern: ^[-_.:a-zA-Z0-9]+$
                        type: string
                      passwordSecret:
                        nullable: true
                        properties:
                          key:
                            description: Default password.
                            maxLength: 253
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      port:
                        description: Default 6379.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        nullable: true
                        type: integer
                      tls:
                        nullable: true
                        properties:
                          caBundle:
                            description: 'The roots that the server is verified by.
                              Default: the public ones.'
                            nullable: true
                            properties:
                              configMapName:
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: Default ca.crt.
                                nullable: true
                                pattern: ^[-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of configMapName and secretName
                              rule: has(self.configMapName) != has(self.secretName)
                          enabled:
                            description: 'Default: true if there is a caBundle.'
                            nullable: true
                            type: boolean
                        type: object
                      username:
                        maxLength: 256
                        nullable: true
                        type: string
                    required:
                    - host
                    type: object
                  resources:
                    description: Requests and limits of the Job's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  s3:
                    description: A backup, or one RDB file, in a bucket.
                    nullable: true
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      caBundle:
                        description: 'The roots that the endpoint is verified by.
                          Default: the public ones.'
                        nullable: true
                        properties:
                          configMapName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: Default ca.crt.
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of configMapName and secretName
                          rule: has(self.configMapName) != has(self.secretName)
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        maxLength: 253
                        nullable: true
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                        type: string
                      endpoint:
                        description: 'Such as https://s3.example.com. Default: Amazon''s
                          for the region.'
                        maxLength: 400
                        nullable: true
                        pattern: ^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$
                        type: string
                      path:
                        description: A backup's folder, or a file that ends in .rdb.
                          It is below the prefix, unless it begins with that.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      prefix:
                        description: The folder in the bucket.
                        maxLength: 400
                        nullable: true
                        type: string
                      region:
                        description: Default us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[-_a-zA-Z0-9]*$
                        type: string
                    required:
                    - bucket
                    - path
                    type: object
                  serviceAccountName:
                    description: 'The Job''s service account. Default: that of spec.backup.'
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set only one of backup, s3 and replicaOf
                  rule: '[has(self.backup), has(self.s3), has(self.replicaOf)].filter(set,
                    set).size() <= 1'
              config:
                description: |-
                  Valkey settings. They are set live where Valkey allows it, and otherwise by an ordered restart.
                  Any setting is taken but those listed here, which are the operator's, `requirepass` aside.
                nullable: true
                properties:
                  aclfile:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: aclfile is set by the operator; remove it'
                      rule: "false"
                  appenddirname:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: appenddirname is set by the operator; remove
                        it'
                      rule: "false"
                  appendfilename:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: appendfilename is set by the operator; remove
                        it'
                      rule: "false"
                  bind:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: bind is set by the operator; remove it'
                      rule: "false"
                  bind-source-addr:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: bind-source-addr is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-allow-replica-migration:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-allow-replica-migration is set by
                        the operator; remove it'
                      rule: "false"
                  cluster-announce-bus-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-bus-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-client-ipv4:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-ipv4 is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-ipv6:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-ipv6 is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-port is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-tls-port is set by
                        the operator; remove it'
                      rule: "false"
                  cluster-announce-hostname:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-hostname is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-tls-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-config-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-config-file is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-enabled:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-enabled is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-ping-interval:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-ping-interval is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-port is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-preferred-endpoint-type:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-preferred-endpoint-type is set by
                        the operator; remove it'
                      rule: "false"
                  daemonize:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: daemonize is set by the operator; remove it'
                      rule: "false"
                  dbfilename:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: dbfilename is set by the operator; remove
                        it'
                      rule: "false"
                  dir:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: dir is set by the operator; remove it'
                      rule: "false"
                  include:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: include is set by the operator; remove it'
                      rule: "false"
                  masterauth:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: masterauth is set by the operator; remove
                        it'
                      rule: "false"
                  masteruser:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: masteruser is set by the operator; remove
                        it'
                      rule: "false"
                  port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: port is set by the operator; remove it'
                      rule: "false"
                  primaryauth:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: primaryauth is set by the operator; remove
                        it'
                      rule: "false"
                  primaryuser:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: primaryuser is set by the operator; remove
                        it'
                      rule: "false"
                  protected-mode:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: protected-mode is set by the operator; remove
                        it'
                      rule: "false"
                  replica-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replica-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  replica-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replica-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  replicaof:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replicaof is set by the operator; remove it'
                      rule: "false"
                  requirepass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                  slave-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slave-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  slave-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slave-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  slaveof:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slaveof is set by the operator; remove it'
                      rule: "false"
                  tls-auth-clients:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auth-clients is set by the operator; remove
                        it'
                      rule: "false"
                  tls-auth-clients-user:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auth-clients-user is set by the operator;
                        remove it'
                      rule: "false"
                  tls-auto-reload-interval:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auto-reload-interval is set by the operator;
                        remove it'
                      rule: "false"
                  tls-ca-cert-dir:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-ca-cert-dir is set by the operator; remove
                        it'
                      rule: "false"
                  tls-ca-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-ca-cert-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-cert-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-client-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-cert-file is set by the operator;
                        remove it'
                      rule: "false"
                  tls-client-key-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-key-file is set by the operator;
                        remove it'
                      rule: "false"
                  tls-client-key-file-pass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-key-file-pass is set by the operator;
                        remove it'
                      rule: "false"
                  tls-cluster:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-cluster is set by the operator; remove
                        it'
                      rule: "false"
                  tls-key-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-key-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-key-file-pass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-key-file-pass is set by the operator;
                        remove it'
                      rule: "false"
                  tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-port is set by the operator; remove it'
                      rule: "false"
                  tls-replication:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-replication is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocket:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocket is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocketgroup:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocketgroup is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocketperm:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocketperm is set by the operator; remove
                        it'
                      rule: "false"
                  user:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: user is set by the operator; remove it'
                      rule: "false"
                type: object
                x-kubernetes-preserve-unknown-fields: true
              containers:
                description: Merged onto the containers `server` and `metrics-exporter`.
                  Any other name adds a sidecar.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              deletionProtection:
                description: Refuses a delete, by the admission policy that comes
                  with the CRDs.
                nullable: true
                type: boolean
              exporter:
                description: A Prometheus exporter beside each server, on port 9121.
                nullable: true
                properties:
                  args:
                    items:
                      type: string
                    nullable: true
                    type: array
                  enabled:
                    description: Default false.
                    nullable: true
                    type: boolean
                  image:
                    description: Default docker.io/oliver006/redis_exporter:v1.99.0.
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  securityContext:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              hibernate:
                description: Stops all pods, and keeps volumes, Secrets and the CA
                  ConfigMap. It needs persistence.
                nullable: true
                type: boolean
              image:
                description: A Valkey image, 9.0 or later. Unset, a cluster keeps
                  the operator's default from the day it was made.
                nullable: true
                type: string
              imagePullSecrets:
                description: As in a pod.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              metadata:
                description: Added to the pods and other objects that the operator
                  makes. A change restarts nothing.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                type: object
              networkPolicy:
                description: A NetworkPolicy that keeps the cluster bus to the cluster's
                  own pods.
                nullable: true
                properties:
                  egress:
                    description: Limits what the pods reach to each other and DNS,
                      and lets them do so where egress is denied by default.
                    nullable: true
                    type: boolean
                  enabled:
                    nullable: true
                    type: boolean
                  extraEgress:
                    description: More egress rules, as in a NetworkPolicy.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  extraIngress:
                    description: More ingress rules, as in a NetworkPolicy, for the
                      ports of sidecars.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                type: object
              networking:
                nullable: true
                properties:
                  clusterDomain:
                    description: 'The Kubernetes cluster''s DNS domain. Default: the
                      operator''s own.'
                    maxLength: 128
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?\.?$
                    type: string
                  discovery:
                    nullable: true
                    properties:
                      preferredEndpointType:
                        description: What redirects name. Default Hostname.
                        enum:
                        - IP
                        - Hostname
                        - null
                        nullable: true
                        type: string
                    type: object
                  external:
                    description: Access from outside Kubernetes. TLS passes through
                      to the nodes.
                    nullable: true
                    properties:
                      allowInsecure:
                        description: Permits exposure with no TLS, or no login.
                        nullable: true
                        type: boolean
                      domain:
                        description: The outside name. A node is <pod>.<domain>, and
                          a pool's shard <index>.<domain>.
                        maxLength: 189
                        pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$
                        type: string
                      gatewayRef:
                        description: A Gateway with a listener that passes TLS through.
                        nullable: true
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: 'Default: the resource''s own.'
                            maxLength: 63
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          sectionName:
                            description: 'The listener. Default: the first that passes
                              TLS through.'
                            maxLength: 253
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      mode:
                        enum:
                        - LoadBalancer
                        - NodePort
                        - TLSRoute
                        type: string
                      serviceAnnotations:
                        additionalProperties:
                          type: string
                        description: For each Service and route. ${pod} and ${host}
                          are filled in.
                        nullable: true
                        type: object
                      sourceRanges:
                        description: 'The CIDR ranges that a load balancer admits.
                          Default: all.'
                        items:
                          maxLength: 43
                          type: string
                        maxItems: 64
                        nullable: true
                        type: array
                    required:
                    - domain
                    - mode
                    type: object
                    x-kubernetes-validations:
                    - message: 'gatewayRef and mode: TLSRoute go together: set both,
                        or neither'
                      rule: has(self.gatewayRef) == (self.mode == 'TLSRoute')
                    - message: 'only a LoadBalancer enforces sourceRanges: remove
                        them, and limit clients at the Gateway or a firewall'
                      rule: '!has(self.sourceRanges) || size(self.sourceRanges) ==
                        0 || self.mode == ''LoadBalancer'''
                  tls:
                    description: TLS as valkey-io/valkey-operator 0.5 and later spell
                      it. Its presence turns TLS on.
                    nullable: true
                    properties:
                      certificate:
                        nullable: true
                        properties:
                          secretName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - secretName
                        type: object
                      certificates:
                        nullable: true
                        properties:
                          server:
                            properties:
                              secretName:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - secretName
                            type: object
                        required:
                        - server
                        type: object
                      clientAuth:
                        description: What becomes of clients' certificates.
                        nullable: true
                        properties:
                          ca:
                            description: Not supported; declared so that it is refused
                              and not dropped.
                            items:
                              description: More roots to trust, or the only ones.
                              properties:
                                configMapName:
                                  nullable: true
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                key:
                                  description: Default ca.crt.
                                  nullable: true
                                  pattern: ^[-._a-zA-Z0-9]*$
                                  type: string
                                secretName:
                                  nullable: true
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of configMapName and secretName
                                rule: has(self.configMapName) != has(self.secretName)
                            maxItems: 16
                            nullable: true
                            type: array
                          certificateUser:
                            description: CN logs a client in as the user that its
                              certificate's common name gives. Default Disabled.
                            enum:
                            - CN
                            - URI
                            - Disabled
                            - null
                            nullable: true
                            type: string
                          mode:
                            description: Default Optional.
                            enum:
                            - Optional
                            - Required
                            - Disabled
                            - null
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: 'certificateUser: URI is not supported; use CN'
                          rule: self.?certificateUser.orValue('Disabled') != 'URI'
                        - message: 'certificateUser: CN needs clients'' certificates;
                            set mode to Optional or Required'
                          rule: self.?certificateUser.orValue('Disabled') != 'CN'
                            || self.?mode.orValue('Optional') != 'Disabled'
                        - message: 'ca is not supported: move to spec.tls, and give
                            more roots in its caBundle'
                          rule: '!has(self.ca)'
                      serverName:
                        description: A name that the certificate must hold.
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of certificate.secretName and certificates.server.secretName
                      rule: has(self.certificate) != has(self.certificates)
                type: object
              persistence:
                description: A volume for each pod, with the append-only file on.
                nullable: true
                properties:
                  reclaimPolicy:
                    description: What becomes of the volumes when the cluster is deleted.
                      Default Retain.
                    enum:
                    - Retain
                    - Delete
                    - null
                    nullable: true
                    type: string
                  size:
                    description: Such as 10Gi. It can grow if the storage class allows
                      expansion.
                    maxLength: 20
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$
                    type: string
                  storageClassName:
                    description: A change moves each pod to a new volume, by an ordered
                      restart.
                    maxLength: 253
                    nullable: true
                    type: string
                required:
                - size
                type: object
                x-kubernetes-validations:
                - message: size can only grow
                  rule: '!quantity(self.size).isLessThan(quantity(oldSelf.size))'
              podDisruptionBudget:
                description: A budget for each shard, so that a drain takes one of
                  its pods at a time.
                nullable: true
                properties:
                  mode:
                    description: Default Cluster, which is on.
                    enum:
                    - Cluster
                    - Disabled
                    - null
                    nullable: true
                    type: string
                type: object
              podSecurityContext:
                description: Replaces the pod's default security context, which runs
                  as user and group 999, or as OpenShift chooses.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: Replicas of each shard, besides its primary. Default
                  0.
                format: int32
                maximum: 16
                minimum: 0
                nullable: true
                type: integer
              resources:
                description: Requests and limits of the `server` container.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rollout:
                description: When, and how many at once, pods may be restarted.
                nullable: true
                properties:
                  maxParallelShards:
                    description: A count, or a percentage of the shards rounded down;
                      at least 1. Default 25%.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  paused:
                    description: Holds restarts. A certificate that would expire meanwhile
                      is reloaded in place.
                    nullable: true
                    type: boolean
                  windows:
                    description: Restarts begin only in these windows.
                    items:
                      properties:
                        duration:
                          description: How long it stays open, such as 2h.
                          pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                          type: string
                        schedule:
                          description: When the window opens, as five cron fields.
                          type: string
                        timeZone:
                          description: An IANA time zone. Default UTC.
                          nullable: true
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 16
                    nullable: true
                    type: array
                type: object
              scheduling:
                description: Where pods run. By default a shard's pods prefer different
                  nodes and zones.
                nullable: true
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  node:
                    description: Spread over Kubernetes nodes.
                    nullable: true
                    properties:
                      pinning:
                        description: Not supported; declared so that it is refused
                          and not dropped.
                        nullable: true
                        properties:
                          zones:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      spread:
                        nullable: true
                        properties:
                          pods:
                            description: All pods of the cluster. Default Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          primaries:
                            description: Only Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          shard:
                            description: The pods of one shard. Default Preferred.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'primaries is not supported, since roles move at
                            each restart: spread shard or pods instead'
                          rule: self.?primaries.?mode.orValue('Disabled') == 'Disabled'
                    type: object
                    x-kubernetes-validations:
                    - message: 'pinning is not supported: use nodeSelector or affinity
                        to choose zones'
                      rule: '!has(self.pinning)'
                  nodeSelector:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  priorityClassName:
                    nullable: true
                    type: string
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  topologySpreadConstraints:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  zone:
                    description: Spread over zones.
                    nullable: true
                    properties:
                      pinning:
                        description: Not supported; declared so that it is refused
                          and not dropped.
                        nullable: true
                        properties:
                          zones:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      spread:
                        nullable: true
                        properties:
                          pods:
                            description: All pods of the cluster. Default Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          primaries:
                            description: Only Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          shard:
                            description: The pods of one shard. Default Preferred.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'primaries is not supported, since roles move at
                            each restart: spread shard or pods instead'
                          rule: self.?primaries.?mode.orValue('Disabled') == 'Disabled'
                    type: object
                    x-kubernetes-validations:
                    - message: 'pinning is not supported: use nodeSelector or affinity
                        to choose zones'
                      rule: '!has(self.pinning)'
                type: object
              shards:
                description: How many shards share the key space.
                format: int32
                maximum: 500
                minimum: 1
                type: integer
              terminationGracePeriodSeconds:
                description: How long a pod may take to hand over and stop. Default
                  30.
                format: int64
                minimum: 1
                nullable: true
                type: integer
              tls:
                description: TLS for clients, replication and the cluster bus.
                nullable: true
                properties:
                  allowPlaintext:
                    description: Keeps plaintext on 6379 while clients move. The bus
                      and replication stay plaintext meanwhile.
                    nullable: true
                    type: boolean
                  ca:
                    description: The key of `existingSecret` that holds the CA. Default
                      ca.crt.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  caBundle:
                    description: More roots to trust, or the only ones.
                    nullable: true
                    properties:
                      configMapName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: Default ca.crt.
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of configMapName and secretName
                      rule: has(self.configMapName) != has(self.secretName)
                  cert:
                    description: The key of `existingSecret` that holds the certificate.
                      Default server.crt, or else tls.crt.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  certificate:
                    description: Passed to the Certificate that `issuerRef` makes.
                    nullable: true
                    properties:
                      commonName:
                        description: 'Default: the first DNS name that fits in 64
                          bytes.'
                        nullable: true
                        type: string
                      dnsNames:
                        description: Added to the names of the Services and pods.
                        items:
                          type: string
                        nullable: true
                        type: array
                      duration:
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      omitClusterNames:
                        description: Asks only for `dnsNames`, for an issuer that
                          refuses the names of Services.
                        nullable: true
                        type: boolean
                      omitShortNames:
                        description: Asks only for names that end in the cluster domain.
                        nullable: true
                        type: boolean
                      omitWildcards:
                        description: Names each pod in place of a wildcard. Scaling
                          up then needs a new certificate.
                        nullable: true
                        type: boolean
                      privateKey:
                        nullable: true
                        properties:
                          algorithm:
                            nullable: true
                            type: string
                          encoding:
                            nullable: true
                            type: string
                          rotationPolicy:
                            description: Default Always.
                            nullable: true
                            type: string
                          size:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                      renewBefore:
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      renewBeforePercentage:
                        format: int32
                        nullable: true
                        type: integer
                      secretName:
                        description: A Secret with tls.crt, tls.key and ca.crt, as
                          valkey-io/valkey-operator 0.1 to 0.4 names it. Turns TLS
                          on.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      subject:
                        nullable: true
                        properties:
                          countries:
                            items:
                              type: string
                            nullable: true
                            type: array
                          localities:
                            items:
                              type: string
                            nullable: true
                            type: array
                          organizationalUnits:
                            items:
                              type: string
                            nullable: true
                            type: array
                          organizations:
                            items:
                              type: string
                            nullable: true
                            type: array
                          postalCodes:
                            items:
                              type: string
                            nullable: true
                            type: array
                          provinces:
                            items:
                              type: string
                            nullable: true
                            type: array
                          serialNumber:
                            nullable: true
                            type: string
                          streetAddresses:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      usages:
                        description: In place of digital signature, key encipherment,
                          server auth and client auth.
                        items:
                          type: string
                        maxItems: 32
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - message: 'omitClusterNames leaves the certificate no name: add
                        dnsNames'
                      rule: '!self.?omitClusterNames.orValue(false) || (has(self.dnsNames)
                        && size(self.dnsNames) > 0)'
                  clientCABundle:
                    description: More roots, trusted for clients only.
                    nullable: true
                    properties:
                      configMapName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: Default ca.crt.
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of configMapName and secretName
                      rule: has(self.configMapName) != has(self.secretName)
                  enabled:
                    description: Required beside a source. `false` is plaintext, whatever
                      else this block holds.
                    nullable: true
                    type: boolean
                  existingSecret:
                    description: A Secret of your own with the certificate, key and
                      CA. It is only read.
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                  internalCA:
                    description: 'Signs what is shown to nodes: their certificate
                      for each other, and users''. The server''s roots then admit
                      no client.'
                    nullable: true
                    properties:
                      issuerRef:
                        nullable: true
                        properties:
                          group:
                            description: Default cert-manager.io. An external issuer
                              needs its own group here.
                            nullable: true
                            type: string
                          kind:
                            description: Default Issuer.
                            nullable: true
                            type: string
                          name:
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      managed:
                        description: Has cert-manager keep a CA for this resource
                          alone.
                        nullable: true
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: 'set exactly one of managed: true and issuerRef'
                      rule: 'has(self.issuerRef) ? !self.?managed.orValue(false) :
                        has(self.managed)'
                  issuerRef:
                    description: The cert-manager issuer of the cluster's certificate.
                    nullable: true
                    properties:
                      group:
                        description: Default cert-manager.io. An external issuer needs
                          its own group here.
                        nullable: true
                        type: string
                      kind:
                        description: Default Issuer.
                        nullable: true
                        type: string
                      name:
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  key:
                    description: The key of `existingSecret` that holds the private
                      key. Default server.key, or else tls.key.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  peerSecret:
                    description: A Secret (tls.crt, tls.key, ca.crt) that nodes present
                      to each other, when their own certificate is for servers only.
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  port:
                    description: The TLS port. Default 6379.
                    format: int32
                    maximum: 65535
                    minimum: 1024
                    nullable: true
                    type: integer
                  requireClientCertificate:
                    description: Rejects clients that present no certificate from
                      a trusted CA.
                    nullable: true
                    type: boolean
                  rotation:
                    description: How a new certificate reaches the nodes.
                    nullable: true
                    properties:
                      approval:
                        description: Manual serves under a new CA once the annotation
                          valkey.io/approve-root has its fingerprint. Default Automatic.
                        enum:
                        - Automatic
                        - Manual
                        - null
                        nullable: true
                        type: string
                      clientTrustDelay:
                        description: From publishing a new CA to serving certificates
                          under it. Default 5m.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      retireAfter:
                        description: How long an old CA stays trusted after the last
                          node left it. Default 0s, or 2160h if clients present certificates.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      strategy:
                        description: RollingRestart (the default) restarts replicas,
                          then primaries. Reload closes no connection.
                        enum:
                        - RollingRestart
                        - Reload
                        - null
                        nullable: true
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'TLS has two sources: set exactly one of existingSecret
                    and issuerRef (certificate.secretName counts as one too)'
                  rule: (has(self.enabled) && !self.enabled) || [has(self.existingSecret)
                    && self.existingSecret != '', has(self.issuerRef), has(self.certificate)
                    && has(self.certificate.secretName)].filter(named, named).size()
                    <= 1
                - message: 'TLS is enabled but has no source: set exactly one of existingSecret
                    and issuerRef'
                  rule: '!has(self.enabled) || !self.enabled || [has(self.existingSecret)
                    && self.existingSecret != '''', has(self.issuerRef), has(self.certificate)
                    && has(self.certificate.secretName)].filter(named, named).size()
                    >= 1'
                - message: 'a certificate source is set but enabled is not: add enabled:
                    true, or enabled: false for plaintext'
                  rule: has(self.enabled) || (has(self.certificate) && has(self.certificate.secretName))
                    || [has(self.existingSecret) && self.existingSecret != '', has(self.issuerRef),
                    has(self.certificate) && has(self.certificate.secretName)].filter(named,
                    named).size() == 0
                - message: 'allowPlaintext keeps plaintext on 6379: set port to another
                    number, such as 6380'
                  rule: (has(self.enabled) && !self.enabled) || !has(self.allowPlaintext)
                    || !self.allowPlaintext || (has(self.port) && self.port != 6379)
                - message: 'allowPlaintext would bypass requireClientCertificate:
                    set only one of them'
                  rule: (has(self.enabled) && !self.enabled) || !has(self.allowPlaintext)
                    || !self.allowPlaintext || !has(self.requireClientCertificate)
                    || !self.requireClientCertificate
                - message: 'port: 9121, 16379 and 16380 are taken by the exporter,
                    the cluster bus and the operator; choose another'
                  rule: '!has(self.port) || !(self.port in [9121, 16379, 16380])'
                - message: 'internalCA issues what peerSecret would hold: set only
                    one of them'
                  rule: '!(has(self.internalCA) && has(self.peerSecret))'
              users:
                description: ACL users. Once there is any, `default` is off unless
                  it is listed too.
                items:
                  properties:
                    allowNamespaces:
                      description: The namespaces whose Secrets may ask for this login,
                        with the annotation valkey.io/inject-user-from.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      maxItems: 64
                      nullable: true
                      type: array
                    certificate:
                      description: Has internalCA, or else issuerRef, issue a client
                        certificate that logs in as this user, kept in this Secret.
                      nullable: true
                      properties:
                        secretName:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - secretName
                      type: object
                    channels:
                      nullable: true
                      properties:
                        patterns:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    commands:
                      description: Commands, such as `get` or `config|get`, and categories,
                        such as `@read`.
                      nullable: true
                      properties:
                        allow:
                          items:
                            type: string
                          nullable: true
                          type: array
                        deny:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    enabled:
                      description: Default true.
                      nullable: true
                      type: boolean
                    generatedSecret:
                      description: The Secret in which the operator keeps a login
                        with a password of its making.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    keys:
                      description: Key patterns.
                      nullable: true
                      properties:
                        readOnly:
                          items:
                            type: string
                          nullable: true
                          type: array
                        readWrite:
                          items:
                            type: string
                          nullable: true
                          type: array
                        writeOnly:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    name:
                      maxLength: 64
                      type: string
                    nopass:
                      description: Any password logs this user in.
                      nullable: true
                      type: boolean
                    passwordSecret:
                      nullable: true
                      properties:
                        keys:
                          description: 'Each key holds one valid password. Default:
                            the user''s name.'
                          items:
                            type: string
                          nullable: true
                          type: array
                        name:
                          description: Default `<cluster>-users`.
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      type: object
                    permissions:
                      description: More ACL rules, separated by spaces, applied last.
                      nullable: true
                      type: string
                    resetpass:
                      description: No password logs this user in.
                      nullable: true
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'user names that begin with _ are the operator''s own:
                      choose another'
                    rule: '!self.name.startsWith(''_'')'
                  - message: a user name must be printable ASCII with no space
                    rule: self.name.matches('^[!-~]+$')
                  - message: 'generatedSecret gives this user its password: remove
                      passwordSecret, nopass and resetpass'
                    rule: '!has(self.generatedSecret) || !(has(self.passwordSecret)
                      || self.?nopass.orValue(false) || self.?resetpass.orValue(false))'
                maxItems: 128
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workloadType:
                description: Only StatefulSet. Accepted for manifests written for
                  valkey-io/valkey-operator.
                maxLength: 32
                nullable: true
                type: string
            required:
            - shards
            type: object
            x-kubernetes-validations:
            - message: 'TLS is set twice: keep either spec.tls or spec.networking.tls'
              rule: '!(has(self.tls) && has(self.networking) && has(self.networking.tls))'
            - message: 'persistence cannot be removed: back up this resource, and
                restore it into a new one'
              rule: has(self.persistence) || !has(oldSelf.persistence)
            - message: 'hibernate would lose every key without persistence: add spec.persistence
                first'
              rule: '!self.?hibernate.orValue(false) || has(self.persistence)'
            - message: 'workloadType: only StatefulSet is supported; remove the field'
              rule: '!has(self.workloadType) || self.workloadType == ''StatefulSet'''
          status:
            nullable: true
            properties:
              backup:
                description: What a resource's status says of its backups.
                nullable: true
                properties:
                  dueAt:
                    description: The first time of the schedule since the last completed
                      backup. One is overdue if it has passed.
                    nullable: true
                    type: string
                  lastCompleted:
                    description: The name of the last ValkeyBackup that completed.
                    nullable: true
                    type: string
                  lastCompletedAt:
                    nullable: true
                    type: string
                  lastFailed:
                    nullable: true
                    type: string
                  lastFailedAt:
                    nullable: true
                    type: string
                  nextAt:
                    description: The next time of the schedule.
                    nullable: true
                    type: string
                  running:
                    nullable: true
                    type: string
                type: object
              binding:
                description: The Secret that tells applications how to connect, per
                  the Service Binding specification.
                nullable: true
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              bootstrap:
                nullable: true
                properties:
                  keys:
                    description: How many keys have been loaded.
                    format: int64
                    nullable: true
                    type: integer
                  lagBytes:
                    description: 'With replicaOf: how much of the source''s stream
                      of writes has yet to be applied here.'
                    format: int64
                    nullable: true
                    type: integer
                  phase:
                    enum:
                    - Pending
                    - Loading
                    - Following
                    - Completed
                    - Failed
                    type: string
                  sourceLostAt:
                    description: 'With replicaOf: since when the link to the source
                      is down.'
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              boundVolumes:
                description: Volume claims that are bound. Absent without persistence.
                format: int32
                nullable: true
                type: integer
              conditions:
                description: Ready, TLSReady, Progressing and Degraded.
                items:
                  properties:
                    lastTransitionTime:
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              externalEndpoints:
                description: The addresses outside Kubernetes that exist.
                items:
                  properties:
                    host:
                      type: string
                    pod:
                      description: Set where the address leads to one pod alone.
                      nullable: true
                      type: string
                    port:
                      format: int32
                      type: integer
                  required:
                  - host
                  - port
                  type: object
                nullable: true
                type: array
              fleet:
                description: Its turn among the resources that restart for a certificate.
                nullable: true
                properties:
                  completedAt:
                    description: When its restarts for a certificate last ended.
                    nullable: true
                    type: string
                  paused:
                    description: The operator's fleet.paused holds every restart.
                    nullable: true
                    type: boolean
                  position:
                    description: Its place in the queue, from 1.
                    format: int32
                    nullable: true
                    type: integer
                  stuckAt:
                    description: When its restarts first got stuck. Absent once they
                      have ended.
                    nullable: true
                    type: string
                  turn:
                    description: Absent while no pod is to restart for a certificate.
                    enum:
                    - Queued
                    - Held
                    - Restarting
                    - Stuck
                    - null
                    nullable: true
                    type: string
                type: object
              injections:
                description: The ConfigMaps and Secrets that ask for the CA or a login
                  by an annotation. At most 100.
                items:
                  properties:
                    kind:
                      description: ConfigMap or Secret.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    state:
                      enum:
                      - Pending
                      - Current
                      - Refused
                      - Failed
                      type: string
                    user:
                      description: Whose login a Secret asks for.
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - state
                  type: object
                nullable: true
                type: array
              nodes:
                items:
                  properties:
                    fingerprint:
                      description: SHA-256 of the certificate that the node showed
                        in the last handshake.
                      nullable: true
                      type: string
                    notAfter:
                      nullable: true
                      type: string
                    pod:
                      type: string
                    role:
                      description: primary, replica, or unknown while the node does
                        not answer or has not joined.
                      type: string
                    shard:
                      format: int32
                      type: integer
                    version:
                      description: The version of Valkey.
                      nullable: true
                      type: string
                  required:
                  - pod
                  - role
                  - shard
                  type: object
                type: array
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              observedPasswordRequest:
                description: The same for valkey.io/password-requested.
                nullable: true
                type: string
              observedRestartRequest:
                description: The value of the annotation valkey.io/restart-requested
                  that this status has taken into account.
                nullable: true
                type: string
              observedSwitchoverRequest:
                description: The same for valkey.io/switchover-requested.
                nullable: true
                type: string
              primary:
                description: 'Of a Valkey: the pod that its client Service leads to.'
                nullable: true
                type: string
              readyShards:
                description: Shards whose primary serves clients.
                format: int32
                nullable: true
                type: integer
              reason:
                description: The reason of the condition that says most about the
                  state.
                nullable: true
                type: string
              sentinel:
                description: Of a Valkey or a ValkeyPool that has Sentinels.
                nullable: true
                properties:
                  inTouch:
                    description: The same two numbers.
                    format: int32
                    type: integer
                  needed:
                    description: 'How many Sentinels a failover takes: the quorum,
                      and at least a majority.'
                    format: int32
                    type: integer
                  nodes:
                    description: Their role is sentinel, and their shard -1.
                    items:
                      properties:
                        fingerprint:
                          description: SHA-256 of the certificate that the node showed
                            in the last handshake.
                          nullable: true
                          type: string
                        notAfter:
                          nullable: true
                          type: string
                        pod:
                          type: string
                        role:
                          description: primary, replica, or unknown while the node
                            does not answer or has not joined.
                          type: string
                        shard:
                          format: int32
                          type: integer
                        version:
                          description: The version of Valkey.
                          nullable: true
                          type: string
                      required:
                      - pod
                      - role
                      - shard
                      type: object
                    type: array
                  quorum:
                    format: int32
                    type: integer
                  ready:
                    description: Sentinels that are in touch with enough others for
                      a failover, of all Sentinels.
                    type: string
                  replicas:
                    format: int32
                    type: integer
                required:
                - inTouch
                - needed
                - nodes
                - quorum
                - ready
                - replicas
                type: object
              shards:
                description: Of a ValkeyPool, in order.
                items:
                  properties:
                    index:
                      format: int32
                      type: integer
                    primary:
                      description: The pod that its client Service leads to.
                      nullable: true
                      type: string
                    service:
                      description: The name of its client Service.
                      type: string
                  required:
                  - index
                  - service
                  type: object
                nullable: true
                type: array
              state:
                enum:
                - Initializing
                - Reconciling
                - Ready
                - Degraded
                - Failed
                - Hibernated
                - null
                nullable: true
                type: string
              tls:
                nullable: true
                properties:
                  awaitedRoot:
                    description: SHA-256 of the root that valkey.io/approve-root is
                      awaited for.
                    nullable: true
                    type: string
                  fingerprint:
                    description: SHA-256 of the certificate that nodes are to serve
                      now.
                    nullable: true
                    type: string
                  forwardSecrecy:
                    description: Whether nodes offer only ciphers with forward secrecy,
                      unless spec.config says otherwise.
                    nullable: true
                    type: boolean
                  history:
                    description: The last five rotations, newest first.
                    items:
                      properties:
                        cause:
                          enum:
                          - Renewal
                          - NewNames
                          - NewCA
                          - PeerRenewal
                          - NewPeerCA
                          type: string
                        end:
                          nullable: true
                          type: string
                        fingerprint:
                          description: SHA-256 of the certificate for clients.
                          type: string
                        method:
                          description: Absent until nodes begin to take it.
                          enum:
                          - Reload
                          - RollingRestart
                          - ReloadedInPlace
                          - null
                          nullable: true
                          type: string
                        outcome:
                          enum:
                          - InProgress
                          - Completed
                          - Superseded
                          type: string
                        peerFingerprint:
                          description: SHA-256 of the certificate for other nodes,
                            if that is another.
                          nullable: true
                          type: string
                        start:
                          description: When the operator first saw the new certificate.
                          type: string
                      required:
                      - cause
                      - fingerprint
                      - outcome
                      - start
                      type: object
                    nullable: true
                    type: array
                  issuer:
                    description: Whether a change of the issuer's CA is noticed before
                      the next renewal.
                    nullable: true
                    type: string
                  mode:
                    enum:
                    - Plaintext
                    - TLS
                    - mTLS
                    - Mixed
                    nullable: true
                    type: string
                  notAfter:
                    description: The earliest expiry in that certificate's chain.
                    nullable: true
                    type: string
                  notBefore:
                    nullable: true
                    type: string
                  phase:
                    enum:
                    - Pending
                    - Current
                    - AddingTrust
                    - AwaitingClients
                    - ReplacingLeaves
                    - RetiringTrust
                    - null
                    nullable: true
                    type: string
                  renewalTime:
                    description: When cert-manager will renew. Absent with existingSecret.
                    nullable: true
                    type: string
                  revision:
                    description: The Certificate's revision. Absent with existingSecret.
                    format: int64
                    nullable: true
                    type: integer
                  rootsInUse:
                    description: The roots of all certificates that nodes and users
                      have, or are about to get.
                    items:
                      properties:
                        authority:
                          description: As in trust.
                          type: string
                        fingerprint:
                          type: string
                        issuer:
                          description: For an intermediate that stands in for a root,
                            the subject of the CA above it.
                          nullable: true
                          type: string
                        leavesNotAfter:
                          description: When the last of the certificates under it
                            expires.
                          type: string
                        notAfter:
                          type: string
                        offered:
                          description: Whether the newest certificate from an issuer
                            or Secret is under it.
                          type: boolean
                        peerNodes:
                          description: Nodes and Sentinels that have a separate certificate
                            for each other under it.
                          format: int32
                          type: integer
                        servingNodes:
                          description: Nodes and Sentinels that showed a certificate
                            under it in the last handshake.
                          format: int32
                          type: integer
                        subject:
                          type: string
                      required:
                      - authority
                      - fingerprint
                      - leavesNotAfter
                      - notAfter
                      - offered
                      - peerNodes
                      - servingNodes
                      - subject
                      type: object
                    nullable: true
                    type: array
                  served:
                    description: What clients meet, from a fresh handshake with each
                      node. Absent while none answers over TLS.
                    nullable: true
                    properties:
                      fingerprint:
                        description: SHA-256 of the oldest certificate that a node
                          showed.
                        type: string
                      notAfter:
                        description: The earliest expiry in any node's chain.
                        nullable: true
                        type: string
                      notBefore:
                        description: The start of the life that ends at notAfter.
                        nullable: true
                        type: string
                      revision:
                        description: Its revision of the Certificate. Absent with
                          existingSecret.
                        format: int64
                        nullable: true
                        type: integer
                      serial:
                        description: Its serial number, in hex.
                        type: string
                    required:
                    - fingerprint
                    - serial
                    type: object
                  trust:
                    description: 'The roots that nodes trust: those in use or retiring
                      first, and at most 20.'
                    items:
                      properties:
                        authority:
                          description: A hash of its subject and key. A CA that is
                            renewed with its old key keeps it.
                          nullable: true
                          type: string
                        fingerprint:
                          type: string
                        notAfter:
                          type: string
                        publishedAt:
                          description: Since when the CA ConfigMap holds it. Absent
                            for a root that signs only clients.
                          nullable: true
                          type: string
                        retireAt:
                          description: When nodes stop trusting this root.
                          nullable: true
                          type: string
                        subject:
                          type: string
                        trustedFor:
                          enum:
                          - ServersAndClients
                          - Servers
                          - Clients
                          - null
                          nullable: true
                          type: string
                      required:
                      - fingerprint
                      - notAfter
                      - subject
                      type: object
                    type: array
                  updatedNodes:
                    description: Nodes that showed that certificate in a fresh handshake.
                    format: int32
                    nullable: true
                    type: integer
                required:
                - trust
                type: object
              updated:
                description: Nodes that have the newest good certificate, template
                  and settings, of all nodes.
                nullable: true
                type: string
              users:
                description: The users whose password or certificate the operator
                  keeps.
                items:
                  properties:
                    certificate:
                      description: The client certificate in the user's Secret.
                      nullable: true
                      properties:
                        changedAt:
                          description: When the Secret took it.
                          type: string
                        fingerprint:
                          type: string
                        notAfter:
                          description: The earliest expiry in its chain.
                          type: string
                        notBefore:
                          description: The start of the life that ends at notAfter.
                          type: string
                        root:
                          description: SHA-256 of its root.
                          type: string
                        secret:
                          type: string
                      required:
                      - changedAt
                      - fingerprint
                      - notAfter
                      - notBefore
                      - root
                      - secret
                      type: object
                    name:
                      type: string
                    password:
                      description: A generated password.
                      nullable: true
                      properties:
                        changedAt:
                          description: When the Secret took its present password.
                          type: string
                        overlapUntil:
                          description: Until when an earlier password logs in too.
                          nullable: true
                          type: string
                        secret:
                          type: string
                      required:
                      - changedAt
                      - secret
                      type: object
                  required:
                  - name
                  type: object
                nullable: true
                type: array
              version:
                description: The oldest version of Valkey that a node runs.
                nullable: true
                type: string
              warnings:
                description: What is worth knowing, and is no fault.
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                nullable: true
                type: array
            required:
            - conditions
            - nodes
            type: object
        required:
        - spec
        title: ValkeyCluster
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 40 characters, since pod and Service names
            are made from it
          rule: size(self.metadata.name) <= 40
        - message: 'bootstrap.replicaOf is only for a Valkey: move into one, or restore
            an RDB file by bootstrap.s3'
          rule: '!self.spec.?bootstrap.?replicaOf.hasValue()'
        - message: 'the name must be a DNS label: use - in place of .'
          rule: '!self.metadata.name.contains(''.'')'
        - message: 'bootstrap works only at creation: restore into a new resource'
          rule: '!has(self.spec.bootstrap) || !(has(self.spec.bootstrap.backup) ||
            has(self.spec.bootstrap.s3) || has(self.spec.bootstrap.replicaOf)) ||
            (has(oldSelf.spec.bootstrap) && self.spec.bootstrap == oldSelf.spec.bootstrap)
            || oldSelf.?status.?bootstrap.?phase.orValue(has(oldSelf.spec.bootstrap)
            ? ''Pending'' : ''Completed'') != ''Completed'''
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: valkeynodes.valkey.io
spec:
  group: valkey.io
  names:
    kind: ValkeyNode
    plural: valkeynodes
    shortNames:
    - vkn
    singular: valkeynode
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .status.role
      name: Role
      type: string
    - jsonPath: .status.shard
      name: Shard
      type: integer
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.certificate.notAfter
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.podIP
      name: IP
      priority: 1
      type: string
    - jsonPath: .status.certificate.fingerprint
      name: Fingerprint
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What one Valkey pod serves. The operator decides nothing by it,
          so changing or deleting one has no effect.
        properties:
          spec:
            description: 'Empty: there is nothing to ask of a node.'
            type: object
          status:
            nullable: true
            properties:
              certificate:
                description: What the node showed in the last handshake.
                nullable: true
                properties:
                  fingerprint:
                    description: SHA-256.
                    type: string
                  notAfter:
                    nullable: true
                    type: string
                required:
                - fingerprint
                type: object
              podIP:
                nullable: true
                type: string
              podName:
                type: string
              ready:
                description: The pod is Ready, and its server answers the operator.
                type: boolean
              role:
                description: primary, replica, sentinel, or unknown while the node
                  does not answer or has no place.
                type: string
              shard:
                description: -1 for a Sentinel.
                format: int32
                type: integer
              version:
                description: The version of Valkey.
                nullable: true
                type: string
            required:
            - podName
            - ready
            - role
            - shard
            type: object
        required:
        - spec
        title: ValkeyNode
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: valkeypools.valkey.io
spec:
  group: valkey.io
  names:
    kind: ValkeyPool
    plural: valkeypools
    shortNames:
    - vkp
    singular: valkeypool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.readyShards
      name: Ready shards
      type: integer
    - jsonPath: .status.tls.mode
      name: TLS
      type: string
    - jsonPath: .status.tls.served.revision
      name: Revision
      type: integer
    - jsonPath: .status.updated
      name: Updated
      type: string
    - jsonPath: .status.tls.served.notAfter
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.version
      name: Version
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Independent Valkey shards for clients that spread keys themselves,
          with one certificate and one rollout.
        properties:
          spec:
            description: Independent Valkey shards for clients that spread keys themselves,
              with one certificate and one rollout.
            properties:
              backup:
                description: Backups to a bucket. Each ValkeyBackup of this resource
                  goes there.
                nullable: true
                properties:
                  resources:
                    description: Requests and limits of the Jobs' container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retention:
                    description: Without it, no backup is ever deleted.
                    nullable: true
                    properties:
                      keep:
                        description: How many completed backups stay.
                        format: int32
                        maximum: 10000
                        minimum: 1
                        type: integer
                    required:
                    - keep
                    type: object
                  s3:
                    description: A bucket of Amazon S3, or of a server with its API.
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      caBundle:
                        description: 'The roots that the endpoint is verified by.
                          Default: the public ones.'
                        nullable: true
                        properties:
                          configMapName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: Default ca.crt.
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of configMapName and secretName
                          rule: has(self.configMapName) != has(self.secretName)
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        maxLength: 253
                        nullable: true
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                        type: string
                      endpoint:
                        description: 'Such as https://s3.example.com. Default: Amazon''s
                          for the region.'
                        maxLength: 400
                        nullable: true
                        pattern: ^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$
                        type: string
                      prefix:
                        description: The folder in the bucket.
                        maxLength: 400
                        nullable: true
                        type: string
                      region:
                        description: Default us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[-_a-zA-Z0-9]*$
                        type: string
                    required:
                    - bucket
                    type: object
                  schedule:
                    description: 'When to back up, as five cron fields. Default: only
                      on demand.'
                    maxLength: 256
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The Jobs' service account, whose cloud identity stands
                      in for credentialsSecret.
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                  timeZone:
                    description: An IANA time zone. Default UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                required:
                - s3
                type: object
              bootstrap:
                description: Where a new resource gets its first data. No client gets
                  in until that is loaded, and it is loaded only once.
                nullable: true
                properties:
                  backup:
                    description: A ValkeyBackup in the same namespace.
                    nullable: true
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  replicaOf:
                    description: A running Redis or Valkey to follow. Removing this
                      cuts over.
                    nullable: true
                    properties:
                      host:
                        maxLength: 253
                        pattern: ^[-_.:a-zA-Z0-9]+$
                        type: string
                      passwordSecret:
                        nullable: true
                        properties:
                          key:
                            description: Default password.
                            maxLength: 253
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      port:
                        description: Default 6379.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        nullable: true
                        type: integer
                      tls:
                        nullable: true
                        properties:
                          caBundle:
                            description: 'The roots that the server is verified by.
                              Default: the public ones.'
                            nullable: true
                            properties:
                              configMapName:
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: Default ca.crt.
                                nullable: true
                                pattern: ^[-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of configMapName and secretName
                              rule: has(self.configMapName) != has(self.secretName)
                          enabled:
                            description: 'Default: true if there is a caBundle.'
                            nullable: true
                            type: boolean
                        type: object
                      username:
                        maxLength: 256
                        nullable: true
                        type: string
                    required:
                    - host
                    type: object
                  resources:
                    description: Requests and limits of the Job's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  s3:
                    description: A backup, or one RDB file, in a bucket.
                    nullable: true
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      caBundle:
                        description: 'The roots that the endpoint is verified by.
                          Default: the public ones.'
                        nullable: true
                        properties:
                          configMapName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: Default ca.crt.
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of configMapName and secretName
                          rule: has(self.configMapName) != has(self.secretName)
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        maxLength: 253
                        nullable: true
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                        type: string
                      endpoint:
                        description: 'Such as https://s3.example.com. Default: Amazon''s
                          for the region.'
                        maxLength: 400
                        nullable: true
                        pattern: ^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$
                        type: string
                      path:
                        description: A backup's folder, or a file that ends in .rdb.
                          It is below the prefix, unless it begins with that.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      prefix:
                        description: The folder in the bucket.
                        maxLength: 400
                        nullable: true
                        type: string
                      region:
                        description: Default us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[-_a-zA-Z0-9]*$
                        type: string
                    required:
                    - bucket
                    - path
                    type: object
                  serviceAccountName:
                    description: 'The Job''s service account. Default: that of spec.backup.'
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set only one of backup, s3 and replicaOf
                  rule: '[has(self.backup), has(self.s3), has(self.replicaOf)].filter(set,
                    set).size() <= 1'
              config:
                description: |-
                  Valkey settings. They are set live where Valkey allows it, and otherwise by an ordered restart.
                  Any setting is taken but those listed here, which are the operator's, `requirepass` aside.
                nullable: true
                properties:
                  aclfile:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: aclfile is set by the operator; remove it'
                      rule: "false"
                  appenddirname:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: appenddirname is set by the operator; remove
                        it'
                      rule: "false"
                  appendfilename:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: appendfilename is set by the operator; remove
                        it'
                      rule: "false"
                  bind:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: bind is set by the operator; remove it'
                      rule: "false"
                  bind-source-addr:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: bind-source-addr is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-allow-replica-migration:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-allow-replica-migration is set by
                        the operator; remove it'
                      rule: "false"
                  cluster-announce-bus-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-bus-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-client-ipv4:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-ipv4 is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-ipv6:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-ipv6 is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-port is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-tls-port is set by
                        the operator; remove it'
                      rule: "false"
                  cluster-announce-hostname:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-hostname is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-tls-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-config-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-config-file is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-enabled:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-enabled is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-ping-interval:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-ping-interval is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-port is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-preferred-endpoint-type:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-preferred-endpoint-type is set by
                        the operator; remove it'
                      rule: "false"
                  daemonize:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: daemonize is set by the operator; remove it'
                      rule: "false"
                  dbfilename:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: dbfilename is set by the operator; remove
                        it'
                      rule: "false"
                  dir:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: dir is set by the operator; remove it'
                      rule: "false"
                  include:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: include is set by the operator; remove it'
                      rule: "false"
                  masterauth:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: masterauth is set by the operator; remove
                        it'
                      rule: "false"
                  masteruser:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: masteruser is set by the operator; remove
                        it'
                      rule: "false"
                  port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: port is set by the operator; remove it'
                      rule: "false"
                  primaryauth:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: primaryauth is set by the operator; remove
                        it'
                      rule: "false"
                  primaryuser:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: primaryuser is set by the operator; remove
                        it'
                      rule: "false"
                  protected-mode:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: protected-mode is set by the operator; remove
                        it'
                      rule: "false"
                  replica-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replica-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  replica-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replica-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  replicaof:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replicaof is set by the operator; remove it'
                      rule: "false"
                  requirepass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                  slave-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slave-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  slave-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slave-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  slaveof:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slaveof is set by the operator; remove it'
                      rule: "false"
                  tls-auth-clients:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auth-clients is set by the operator; remove
                        it'
                      rule: "false"
                  tls-auth-clients-user:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auth-clients-user is set by the operator;
                        remove it'
                      rule: "false"
                  tls-auto-reload-interval:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auto-reload-interval is set by the operator;
                        remove it'
                      rule: "false"
                  tls-ca-cert-dir:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-ca-cert-dir is set by the operator; remove
                        it'
                      rule: "false"
                  tls-ca-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-ca-cert-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-cert-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-client-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-cert-file is set by the operator;
                        remove it'
                      rule: "false"
                  tls-client-key-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-key-file is set by the operator;
                        remove it'
                      rule: "false"
                  tls-client-key-file-pass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-key-file-pass is set by the operator;
                        remove it'
                      rule: "false"
                  tls-cluster:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-cluster is set by the operator; remove
                        it'
                      rule: "false"
                  tls-key-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-key-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-key-file-pass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-key-file-pass is set by the operator;
                        remove it'
                      rule: "false"
                  tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-port is set by the operator; remove it'
                      rule: "false"
                  tls-replication:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-replication is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocket:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocket is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocketgroup:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocketgroup is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocketperm:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocketperm is set by the operator; remove
                        it'
                      rule: "false"
                  user:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: user is set by the operator; remove it'
                      rule: "false"
                type: object
                x-kubernetes-preserve-unknown-fields: true
              containers:
                description: Merged onto the containers `server` and `metrics-exporter`.
                  Any other name adds a sidecar.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              deletionProtection:
                description: Refuses a delete, by the admission policy that comes
                  with the CRDs.
                nullable: true
                type: boolean
              exporter:
                description: A Prometheus exporter beside each server, on port 9121.
                nullable: true
                properties:
                  args:
                    items:
                      type: string
                    nullable: true
                    type: array
                  enabled:
                    description: Default false.
                    nullable: true
                    type: boolean
                  image:
                    description: Default docker.io/oliver006/redis_exporter:v1.99.0.
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  securityContext:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              failover:
                description: When a primary is replaced, and when it stops taking
                  writes.
                nullable: true
                properties:
                  after:
                    description: How long a silent primary is waited for. One that
                      is known to be dead is not. Default 5s.
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(h|m|s))+$
                    type: string
                  minReplicas:
                    description: Above 0, a primary with fewer replicas in reach refuses
                      writes. Default 0.
                    format: int32
                    maximum: 16
                    minimum: 0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: after must be at least 2s, since a primary pings its replicas
                    once a second
                  rule: '!has(self.after) || duration(self.after) >= duration(''2s'')'
              hibernate:
                description: Stops all pods, and keeps volumes, Secrets and the CA
                  ConfigMap. It needs persistence.
                nullable: true
                type: boolean
              image:
                description: A Valkey image, 9.0 or later. Unset, a cluster keeps
                  the operator's default from the day it was made.
                nullable: true
                type: string
              imagePullSecrets:
                description: As in a pod.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              metadata:
                description: Added to the pods and other objects that the operator
                  makes. A change restarts nothing.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                type: object
              networkPolicy:
                description: A NetworkPolicy that keeps the cluster bus to the cluster's
                  own pods.
                nullable: true
                properties:
                  egress:
                    description: Limits what the pods reach to each other and DNS,
                      and lets them do so where egress is denied by default.
                    nullable: true
                    type: boolean
                  enabled:
                    nullable: true
                    type: boolean
                  extraEgress:
                    description: More egress rules, as in a NetworkPolicy.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  extraIngress:
                    description: More ingress rules, as in a NetworkPolicy, for the
                      ports of sidecars.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                type: object
              networking:
                nullable: true
                properties:
                  clusterDomain:
                    description: 'The Kubernetes cluster''s DNS domain. Default: the
                      operator''s own.'
                    maxLength: 128
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?\.?$
                    type: string
                  discovery:
                    nullable: true
                    properties:
                      preferredEndpointType:
                        description: What redirects name. Default Hostname.
                        enum:
                        - IP
                        - Hostname
                        - null
                        nullable: true
                        type: string
                    type: object
                  external:
                    description: Access from outside Kubernetes. TLS passes through
                      to the nodes.
                    nullable: true
                    properties:
                      allowInsecure:
                        description: Permits exposure with no TLS, or no login.
                        nullable: true
                        type: boolean
                      domain:
                        description: The outside name. A node is <pod>.<domain>, and
                          a pool's shard <index>.<domain>.
                        maxLength: 189
                        pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$
                        type: string
                      gatewayRef:
                        description: A Gateway with a listener that passes TLS through.
                        nullable: true
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: 'Default: the resource''s own.'
                            maxLength: 63
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          sectionName:
                            description: 'The listener. Default: the first that passes
                              TLS through.'
                            maxLength: 253
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      mode:
                        enum:
                        - LoadBalancer
                        - NodePort
                        - TLSRoute
                        type: string
                      serviceAnnotations:
                        additionalProperties:
                          type: string
                        description: For each Service and route. ${pod} and ${host}
                          are filled in.
                        nullable: true
                        type: object
                      sourceRanges:
                        description: 'The CIDR ranges that a load balancer admits.
                          Default: all.'
                        items:
                          maxLength: 43
                          type: string
                        maxItems: 64
                        nullable: true
                        type: array
                    required:
                    - domain
                    - mode
                    type: object
                    x-kubernetes-validations:
                    - message: 'gatewayRef and mode: TLSRoute go together: set both,
                        or neither'
                      rule: has(self.gatewayRef) == (self.mode == 'TLSRoute')
                    - message: 'only a LoadBalancer enforces sourceRanges: remove
                        them, and limit clients at the Gateway or a firewall'
                      rule: '!has(self.sourceRanges) || size(self.sourceRanges) ==
                        0 || self.mode == ''LoadBalancer'''
                  tls:
                    description: TLS as valkey-io/valkey-operator 0.5 and later spell
                      it. Its presence turns TLS on.
                    nullable: true
                    properties:
                      certificate:
                        nullable: true
                        properties:
                          secretName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - secretName
                        type: object
                      certificates:
                        nullable: true
                        properties:
                          server:
                            properties:
                              secretName:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - secretName
                            type: object
                        required:
                        - server
                        type: object
                      clientAuth:
                        description: What becomes of clients' certificates.
                        nullable: true
                        properties:
                          ca:
                            description: Not supported; declared so that it is refused
                              and not dropped.
                            items:
                              description: More roots to trust, or the only ones.
                              properties:
                                configMapName:
                                  nullable: true
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                key:
                                  description: Default ca.crt.
                                  nullable: true
                                  pattern: ^[-._a-zA-Z0-9]*$
                                  type: string
                                secretName:
                                  nullable: true
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of configMapName and secretName
                                rule: has(self.configMapName) != has(self.secretName)
                            maxItems: 16
                            nullable: true
                            type: array
                          certificateUser:
                            description: CN logs a client in as the user that its
                              certificate's common name gives. Default Disabled.
                            enum:
                            - CN
                            - URI
                            - Disabled
                            - null
                            nullable: true
                            type: string
                          mode:
                            description: Default Optional.
                            enum:
                            - Optional
                            - Required
                            - Disabled
                            - null
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: 'certificateUser: URI is not supported; use CN'
                          rule: self.?certificateUser.orValue('Disabled') != 'URI'
                        - message: 'certificateUser: CN needs clients'' certificates;
                            set mode to Optional or Required'
                          rule: self.?certificateUser.orValue('Disabled') != 'CN'
                            || self.?mode.orValue('Optional') != 'Disabled'
                        - message: 'ca is not supported: move to spec.tls, and give
                            more roots in its caBundle'
                          rule: '!has(self.ca)'
                      serverName:
                        description: A name that the certificate must hold.
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of certificate.secretName and certificates.server.secretName
                      rule: has(self.certificate) != has(self.certificates)
                type: object
              persistence:
                description: A volume for each pod, with the append-only file on.
                nullable: true
                properties:
                  reclaimPolicy:
                    description: What becomes of the volumes when the cluster is deleted.
                      Default Retain.
                    enum:
                    - Retain
                    - Delete
                    - null
                    nullable: true
                    type: string
                  size:
                    description: Such as 10Gi. It can grow if the storage class allows
                      expansion.
                    maxLength: 20
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$
                    type: string
                  storageClassName:
                    description: A change moves each pod to a new volume, by an ordered
                      restart.
                    maxLength: 253
                    nullable: true
                    type: string
                required:
                - size
                type: object
                x-kubernetes-validations:
                - message: size can only grow
                  rule: '!quantity(self.size).isLessThan(quantity(oldSelf.size))'
              podDisruptionBudget:
                description: A budget for each shard, so that a drain takes one of
                  its pods at a time.
                nullable: true
                properties:
                  mode:
                    description: Default Cluster, which is on.
                    enum:
                    - Cluster
                    - Disabled
                    - null
                    nullable: true
                    type: string
                type: object
              podSecurityContext:
                description: Replaces the pod's default security context, which runs
                  as user and group 999, or as OpenShift chooses.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: Replicas of each shard, besides its primary. Default
                  0.
                format: int32
                maximum: 16
                minimum: 0
                nullable: true
                type: integer
              resources:
                description: Requests and limits of the `server` container.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rollout:
                description: When, and how many at once, pods may be restarted.
                nullable: true
                properties:
                  maxParallelShards:
                    description: A count, or a percentage of the shards rounded down;
                      at least 1. Default 25%.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  paused:
                    description: Holds restarts. A certificate that would expire meanwhile
                      is reloaded in place.
                    nullable: true
                    type: boolean
                  windows:
                    description: Restarts begin only in these windows.
                    items:
                      properties:
                        duration:
                          description: How long it stays open, such as 2h.
                          pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                          type: string
                        schedule:
                          description: When the window opens, as five cron fields.
                          type: string
                        timeZone:
                          description: An IANA time zone. Default UTC.
                          nullable: true
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 16
                    nullable: true
                    type: array
                type: object
              scheduling:
                description: Where pods run. By default a shard's pods prefer different
                  nodes and zones.
                nullable: true
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  node:
                    description: Spread over Kubernetes nodes.
                    nullable: true
                    properties:
                      pinning:
                        description: Not supported; declared so that it is refused
                          and not dropped.
                        nullable: true
                        properties:
                          zones:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      spread:
                        nullable: true
                        properties:
                          pods:
                            description: All pods of the cluster. Default Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          primaries:
                            description: Only Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          shard:
                            description: The pods of one shard. Default Preferred.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'primaries is not supported, since roles move at
                            each restart: spread shard or pods instead'
                          rule: self.?primaries.?mode.orValue('Disabled') == 'Disabled'
                    type: object
                    x-kubernetes-validations:
                    - message: 'pinning is not supported: use nodeSelector or affinity
                        to choose zones'
                      rule: '!has(self.pinning)'
                  nodeSelector:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  priorityClassName:
                    nullable: true
                    type: string
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  topologySpreadConstraints:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  zone:
                    description: Spread over zones.
                    nullable: true
                    properties:
                      pinning:
                        description: Not supported; declared so that it is refused
                          and not dropped.
                        nullable: true
                        properties:
                          zones:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      spread:
                        nullable: true
                        properties:
                          pods:
                            description: All pods of the cluster. Default Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          primaries:
                            description: Only Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          shard:
                            description: The pods of one shard. Default Preferred.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'primaries is not supported, since roles move at
                            each restart: spread shard or pods instead'
                          rule: self.?primaries.?mode.orValue('Disabled') == 'Disabled'
                    type: object
                    x-kubernetes-validations:
                    - message: 'pinning is not supported: use nodeSelector or affinity
                        to choose zones'
                      rule: '!has(self.pinning)'
                type: object
              sentinel:
                description: Sentinels that replace a failed primary with no operator,
                  and tell clients which pod leads.
                nullable: true
                properties:
                  config:
                    description: |-
                      Sentinel's settings: down-after-milliseconds, failover-timeout, parallel-syncs, maxclients, timeout,
                      tcp-keepalive and loglevel.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  quorum:
                    description: How many must call a primary down before it is replaced.
                      Default a majority.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  replicas:
                    description: How many Sentinels there are. Default 3.
                    format: int32
                    maximum: 9
                    minimum: 3
                    nullable: true
                    type: integer
                  resources:
                    description: Requests and limits of the `sentinel` container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - message: 'quorum is above sentinel.replicas, so no failover could
                    start: lower it, or add Sentinels'
                  rule: self.?quorum.orValue(1) <= self.?replicas.orValue(3)
              shards:
                description: How many shards there are. No key moves when this changes.
                format: int32
                maximum: 64
                minimum: 1
                type: integer
              terminationGracePeriodSeconds:
                description: How long a pod may take to hand over and stop. Default
                  30.
                format: int64
                minimum: 1
                nullable: true
                type: integer
              tls:
                description: TLS for clients, replication and the cluster bus.
                nullable: true
                properties:
                  allowPlaintext:
                    description: Keeps plaintext on 6379 while clients move. The bus
                      and replication stay plaintext meanwhile.
                    nullable: true
                    type: boolean
                  ca:
                    description: The key of `existingSecret` that holds the CA. Default
                      ca.crt.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  caBundle:
                    description: More roots to trust, or the only ones.
                    nullable: true
                    properties:
                      configMapName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: Default ca.crt.
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of configMapName and secretName
                      rule: has(self.configMapName) != has(self.secretName)
                  cert:
                    description: The key of `existingSecret` that holds the certificate.
                      Default server.crt, or else tls.crt.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  certificate:
                    description: Passed to the Certificate that `issuerRef` makes.
                    nullable: true
                    properties:
                      commonName:
                        description: 'Default: the first DNS name that fits in 64
                          bytes.'
                        nullable: true
                        type: string
                      dnsNames:
                        description: Added to the names of the Services and pods.
                        items:
                          type: string
                        nullable: true
                        type: array
                      duration:
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      omitClusterNames:
                        description: Asks only for `dnsNames`, for an issuer that
                          refuses the names of Services.
                        nullable: true
                        type: boolean
                      omitShortNames:
                        description: Asks only for names that end in the cluster domain.
                        nullable: true
                        type: boolean
                      omitWildcards:
                        description: Names each pod in place of a wildcard. Scaling
                          up then needs a new certificate.
                        nullable: true
                        type: boolean
                      privateKey:
                        nullable: true
                        properties:
                          algorithm:
                            nullable: true
                            type: string
                          encoding:
                            nullable: true
                            type: string
                          rotationPolicy:
                            description: Default Always.
                            nullable: true
                            type: string
                          size:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                      renewBefore:
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      renewBeforePercentage:
                        format: int32
                        nullable: true
                        type: integer
                      secretName:
                        description: A Secret with tls.crt, tls.key and ca.crt, as
                          valkey-io/valkey-operator 0.1 to 0.4 names it. Turns TLS
                          on.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      subject:
                        nullable: true
                        properties:
                          countries:
                            items:
                              type: string
                            nullable: true
                            type: array
                          localities:
                            items:
                              type: string
                            nullable: true
                            type: array
                          organizationalUnits:
                            items:
                              type: string
                            nullable: true
                            type: array
                          organizations:
                            items:
                              type: string
                            nullable: true
                            type: array
                          postalCodes:
                            items:
                              type: string
                            nullable: true
                            type: array
                          provinces:
                            items:
                              type: string
                            nullable: true
                            type: array
                          serialNumber:
                            nullable: true
                            type: string
                          streetAddresses:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      usages:
                        description: In place of digital signature, key encipherment,
                          server auth and client auth.
                        items:
                          type: string
                        maxItems: 32
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - message: 'omitClusterNames leaves the certificate no name: add
                        dnsNames'
                      rule: '!self.?omitClusterNames.orValue(false) || (has(self.dnsNames)
                        && size(self.dnsNames) > 0)'
                  clientCABundle:
                    description: More roots, trusted for clients only.
                    nullable: true
                    properties:
                      configMapName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: Default ca.crt.
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of configMapName and secretName
                      rule: has(self.configMapName) != has(self.secretName)
                  enabled:
                    description: Required beside a source. `false` is plaintext, whatever
                      else this block holds.
                    nullable: true
                    type: boolean
                  existingSecret:
                    description: A Secret of your own with the certificate, key and
                      CA. It is only read.
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                  internalCA:
                    description: 'Signs what is shown to nodes: their certificate
                      for each other, and users''. The server''s roots then admit
                      no client.'
                    nullable: true
                    properties:
                      issuerRef:
                        nullable: true
                        properties:
                          group:
                            description: Default cert-manager.io. An external issuer
                              needs its own group here.
                            nullable: true
                            type: string
                          kind:
                            description: Default Issuer.
                            nullable: true
                            type: string
                          name:
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      managed:
                        description: Has cert-manager keep a CA for this resource
                          alone.
                        nullable: true
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: 'set exactly one of managed: true and issuerRef'
                      rule: 'has(self.issuerRef) ? !self.?managed.orValue(false) :
                        has(self.managed)'
                  issuerRef:
                    description: The cert-manager issuer of the cluster's certificate.
                    nullable: true
                    properties:
                      group:
                        description: Default cert-manager.io. An external issuer needs
                          its own group here.
                        nullable: true
                        type: string
                      kind:
                        description: Default Issuer.
                        nullable: true
                        type: string
                      name:
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  key:
                    description: The key of `existingSecret` that holds the private
                      key. Default server.key, or else tls.key.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  peerSecret:
                    description: A Secret (tls.crt, tls.key, ca.crt) that nodes present
                      to each other, when their own certificate is for servers only.
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  port:
                    description: The TLS port. Default 6379.
                    format: int32
                    maximum: 65535
                    minimum: 1024
                    nullable: true
                    type: integer
                  requireClientCertificate:
                    description: Rejects clients that present no certificate from
                      a trusted CA.
                    nullable: true
                    type: boolean
                  rotation:
                    description: How a new certificate reaches the nodes.
                    nullable: true
                    properties:
                      approval:
                        description: Manual serves under a new CA once the annotation
                          valkey.io/approve-root has its fingerprint. Default Automatic.
                        enum:
                        - Automatic
                        - Manual
                        - null
                        nullable: true
                        type: string
                      clientTrustDelay:
                        description: From publishing a new CA to serving certificates
                          under it. Default 5m.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      retireAfter:
                        description: How long an old CA stays trusted after the last
                          node left it. Default 0s, or 2160h if clients present certificates.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      strategy:
                        description: RollingRestart (the default) restarts replicas,
                          then primaries. Reload closes no connection.
                        enum:
                        - RollingRestart
                        - Reload
                        - null
                        nullable: true
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'TLS has two sources: set exactly one of existingSecret
                    and issuerRef (certificate.secretName counts as one too)'
                  rule: (has(self.enabled) && !self.enabled) || [has(self.existingSecret)
                    && self.existingSecret != '', has(self.issuerRef), has(self.certificate)
                    && has(self.certificate.secretName)].filter(named, named).size()
                    <= 1
                - message: 'TLS is enabled but has no source: set exactly one of existingSecret
                    and issuerRef'
                  rule: '!has(self.enabled) || !self.enabled || [has(self.existingSecret)
                    && self.existingSecret != '''', has(self.issuerRef), has(self.certificate)
                    && has(self.certificate.secretName)].filter(named, named).size()
                    >= 1'
                - message: 'a certificate source is set but enabled is not: add enabled:
                    true, or enabled: false for plaintext'
                  rule: has(self.enabled) || (has(self.certificate) && has(self.certificate.secretName))
                    || [has(self.existingSecret) && self.existingSecret != '', has(self.issuerRef),
                    has(self.certificate) && has(self.certificate.secretName)].filter(named,
                    named).size() == 0
                - message: 'allowPlaintext keeps plaintext on 6379: set port to another
                    number, such as 6380'
                  rule: (has(self.enabled) && !self.enabled) || !has(self.allowPlaintext)
                    || !self.allowPlaintext || (has(self.port) && self.port != 6379)
                - message: 'allowPlaintext would bypass requireClientCertificate:
                    set only one of them'
                  rule: (has(self.enabled) && !self.enabled) || !has(self.allowPlaintext)
                    || !self.allowPlaintext || !has(self.requireClientCertificate)
                    || !self.requireClientCertificate
                - message: 'port: 9121, 16379 and 16380 are taken by the exporter,
                    the cluster bus and the operator; choose another'
                  rule: '!has(self.port) || !(self.port in [9121, 16379, 16380])'
                - message: 'internalCA issues what peerSecret would hold: set only
                    one of them'
                  rule: '!(has(self.internalCA) && has(self.peerSecret))'
              users:
                description: ACL users. Once there is any, `default` is off unless
                  it is listed too.
                items:
                  properties:
                    allowNamespaces:
                      description: The namespaces whose Secrets may ask for this login,
                        with the annotation valkey.io/inject-user-from.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      maxItems: 64
                      nullable: true
                      type: array
                    certificate:
                      description: Has internalCA, or else issuerRef, issue a client
                        certificate that logs in as this user, kept in this Secret.
                      nullable: true
                      properties:
                        secretName:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - secretName
                      type: object
                    channels:
                      nullable: true
                      properties:
                        patterns:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    commands:
                      description: Commands, such as `get` or `config|get`, and categories,
                        such as `@read`.
                      nullable: true
                      properties:
                        allow:
                          items:
                            type: string
                          nullable: true
                          type: array
                        deny:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    enabled:
                      description: Default true.
                      nullable: true
                      type: boolean
                    generatedSecret:
                      description: The Secret in which the operator keeps a login
                        with a password of its making.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    keys:
                      description: Key patterns.
                      nullable: true
                      properties:
                        readOnly:
                          items:
                            type: string
                          nullable: true
                          type: array
                        readWrite:
                          items:
                            type: string
                          nullable: true
                          type: array
                        writeOnly:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    name:
                      maxLength: 64
                      type: string
                    nopass:
                      description: Any password logs this user in.
                      nullable: true
                      type: boolean
                    passwordSecret:
                      nullable: true
                      properties:
                        keys:
                          description: 'Each key holds one valid password. Default:
                            the user''s name.'
                          items:
                            type: string
                          nullable: true
                          type: array
                        name:
                          description: Default `<cluster>-users`.
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      type: object
                    permissions:
                      description: More ACL rules, separated by spaces, applied last.
                      nullable: true
                      type: string
                    resetpass:
                      description: No password logs this user in.
                      nullable: true
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'user names that begin with _ are the operator''s own:
                      choose another'
                    rule: '!self.name.startsWith(''_'')'
                  - message: a user name must be printable ASCII with no space
                    rule: self.name.matches('^[!-~]+$')
                  - message: 'generatedSecret gives this user its password: remove
                      passwordSecret, nopass and resetpass'
                    rule: '!has(self.generatedSecret) || !(has(self.passwordSecret)
                      || self.?nopass.orValue(false) || self.?resetpass.orValue(false))'
                maxItems: 128
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workloadType:
                description: Only StatefulSet. Accepted for manifests written for
                  valkey-io/valkey-operator.
                maxLength: 32
                nullable: true
                type: string
            required:
            - shards
            type: object
            x-kubernetes-validations:
            - message: 'TLS is set twice: keep either spec.tls or spec.networking.tls'
              rule: '!(has(self.tls) && has(self.networking) && has(self.networking.tls))'
            - message: 'persistence cannot be removed: back up this resource, and
                restore it into a new one'
              rule: has(self.persistence) || !has(oldSelf.persistence)
            - message: 'hibernate would lose every key without persistence: add spec.persistence
                first'
              rule: '!self.?hibernate.orValue(false) || has(self.persistence)'
            - message: 'workloadType: only StatefulSet is supported; remove the field'
              rule: '!has(self.workloadType) || self.workloadType == ''StatefulSet'''
          status:
            nullable: true
            properties:
              backup:
                description: What a resource's status says of its backups.
                nullable: true
                properties:
                  dueAt:
                    description: The first time of the schedule since the last completed
                      backup. One is overdue if it has passed.
                    nullable: true
                    type: string
                  lastCompleted:
                    description: The name of the last ValkeyBackup that completed.
                    nullable: true
                    type: string
                  lastCompletedAt:
                    nullable: true
                    type: string
                  lastFailed:
                    nullable: true
                    type: string
                  lastFailedAt:
                    nullable: true
                    type: string
                  nextAt:
                    description: The next time of the schedule.
                    nullable: true
                    type: string
                  running:
                    nullable: true
                    type: string
                type: object
              binding:
                description: The Secret that tells applications how to connect, per
                  the Service Binding specification.
                nullable: true
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              bootstrap:
                nullable: true
                properties:
                  keys:
                    description: How many keys have been loaded.
                    format: int64
                    nullable: true
                    type: integer
                  lagBytes:
                    description: 'With replicaOf: how much of the source''s stream
                      of writes has yet to be applied here.'
                    format: int64
                    nullable: true
                    type: integer
                  phase:
                    enum:
                    - Pending
                    - Loading
                    - Following
                    - Completed
                    - Failed
                    type: string
                  sourceLostAt:
                    description: 'With replicaOf: since when the link to the source
                      is down.'
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              boundVolumes:
                description: Volume claims that are bound. Absent without persistence.
                format: int32
                nullable: true
                type: integer
              conditions:
                description: Ready, TLSReady, Progressing and Degraded.
                items:
                  properties:
                    lastTransitionTime:
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              externalEndpoints:
                description: The addresses outside Kubernetes that exist.
                items:
                  properties:
                    host:
                      type: string
                    pod:
                      description: Set where the address leads to one pod alone.
                      nullable: true
                      type: string
                    port:
                      format: int32
                      type: integer
                  required:
                  - host
                  - port
                  type: object
                nullable: true
                type: array
              fleet:
                description: Its turn among the resources that restart for a certificate.
                nullable: true
                properties:
                  completedAt:
                    description: When its restarts for a certificate last ended.
                    nullable: true
                    type: string
                  paused:
                    description: The operator's fleet.paused holds every restart.
                    nullable: true
                    type: boolean
                  position:
                    description: Its place in the queue, from 1.
                    format: int32
                    nullable: true
                    type: integer
                  stuckAt:
                    description: When its restarts first got stuck. Absent once they
                      have ended.
                    nullable: true
                    type: string
                  turn:
                    description: Absent while no pod is to restart for a certificate.
                    enum:
                    - Queued
                    - Held
                    - Restarting
                    - Stuck
                    - null
                    nullable: true
                    type: string
                type: object
              injections:
                description: The ConfigMaps and Secrets that ask for the CA or a login
                  by an annotation. At most 100.
                items:
                  properties:
                    kind:
                      description: ConfigMap or Secret.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    state:
                      enum:
                      - Pending
                      - Current
                      - Refused
                      - Failed
                      type: string
                    user:
                      description: Whose login a Secret asks for.
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - state
                  type: object
                nullable: true
                type: array
              nodes:
                items:
                  properties:
                    fingerprint:
                      description: SHA-256 of the certificate that the node showed
                        in the last handshake.
                      nullable: true
                      type: string
                    notAfter:
                      nullable: true
                      type: string
                    pod:
                      type: string
                    role:
                      description: primary, replica, or unknown while the node does
                        not answer or has not joined.
                      type: string
                    shard:
                      format: int32
                      type: integer
                    version:
                      description: The version of Valkey.
                      nullable: true
                      type: string
                  required:
                  - pod
                  - role
                  - shard
                  type: object
                type: array
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              observedPasswordRequest:
                description: The same for valkey.io/password-requested.
                nullable: true
                type: string
              observedRestartRequest:
                description: The value of the annotation valkey.io/restart-requested
                  that this status has taken into account.
                nullable: true
                type: string
              observedSwitchoverRequest:
                description: The same for valkey.io/switchover-requested.
                nullable: true
                type: string
              primary:
                description: 'Of a Valkey: the pod that its client Service leads to.'
                nullable: true
                type: string
              readyShards:
                description: Shards whose primary serves clients.
                format: int32
                nullable: true
                type: integer
              reason:
                description: The reason of the condition that says most about the
                  state.
                nullable: true
                type: string
              sentinel:
                description: Of a Valkey or a ValkeyPool that has Sentinels.
                nullable: true
                properties:
                  inTouch:
                    description: The same two numbers.
                    format: int32
                    type: integer
                  needed:
                    description: 'How many Sentinels a failover takes: the quorum,
                      and at least a majority.'
                    format: int32
                    type: integer
                  nodes:
                    description: Their role is sentinel, and their shard -1.
                    items:
                      properties:
                        fingerprint:
                          description: SHA-256 of the certificate that the node showed
                            in the last handshake.
                          nullable: true
                          type: string
                        notAfter:
                          nullable: true
                          type: string
                        pod:
                          type: string
                        role:
                          description: primary, replica, or unknown while the node
                            does not answer or has not joined.
                          type: string
                        shard:
                          format: int32
                          type: integer
                        version:
                          description: The version of Valkey.
                          nullable: true
                          type: string
                      required:
                      - pod
                      - role
                      - shard
                      type: object
                    type: array
                  quorum:
                    format: int32
                    type: integer
                  ready:
                    description: Sentinels that are in touch with enough others for
                      a failover, of all Sentinels.
                    type: string
                  replicas:
                    format: int32
                    type: integer
                required:
                - inTouch
                - needed
                - nodes
                - quorum
                - ready
                - replicas
                type: object
              shards:
                description: Of a ValkeyPool, in order.
                items:
                  properties:
                    index:
                      format: int32
                      type: integer
                    primary:
                      description: The pod that its client Service leads to.
                      nullable: true
                      type: string
                    service:
                      description: The name of its client Service.
                      type: string
                  required:
                  - index
                  - service
                  type: object
                nullable: true
                type: array
              state:
                enum:
                - Initializing
                - Reconciling
                - Ready
                - Degraded
                - Failed
                - Hibernated
                - null
                nullable: true
                type: string
              tls:
                nullable: true
                properties:
                  awaitedRoot:
                    description: SHA-256 of the root that valkey.io/approve-root is
                      awaited for.
                    nullable: true
                    type: string
                  fingerprint:
                    description: SHA-256 of the certificate that nodes are to serve
                      now.
                    nullable: true
                    type: string
                  forwardSecrecy:
                    description: Whether nodes offer only ciphers with forward secrecy,
                      unless spec.config says otherwise.
                    nullable: true
                    type: boolean
                  history:
                    description: The last five rotations, newest first.
                    items:
                      properties:
                        cause:
                          enum:
                          - Renewal
                          - NewNames
                          - NewCA
                          - PeerRenewal
                          - NewPeerCA
                          type: string
                        end:
                          nullable: true
                          type: string
                        fingerprint:
                          description: SHA-256 of the certificate for clients.
                          type: string
                        method:
                          description: Absent until nodes begin to take it.
                          enum:
                          - Reload
                          - RollingRestart
                          - ReloadedInPlace
                          - null
                          nullable: true
                          type: string
                        outcome:
                          enum:
                          - InProgress
                          - Completed
                          - Superseded
                          type: string
                        peerFingerprint:
                          description: SHA-256 of the certificate for other nodes,
                            if that is another.
                          nullable: true
                          type: string
                        start:
                          description: When the operator first saw the new certificate.
                          type: string
                      required:
                      - cause
                      - fingerprint
                      - outcome
                      - start
                      type: object
                    nullable: true
                    type: array
                  issuer:
                    description: Whether a change of the issuer's CA is noticed before
                      the next renewal.
                    nullable: true
                    type: string
                  mode:
                    enum:
                    - Plaintext
                    - TLS
                    - mTLS
                    - Mixed
                    nullable: true
                    type: string
                  notAfter:
                    description: The earliest expiry in that certificate's chain.
                    nullable: true
                    type: string
                  notBefore:
                    nullable: true
                    type: string
                  phase:
                    enum:
                    - Pending
                    - Current
                    - AddingTrust
                    - AwaitingClients
                    - ReplacingLeaves
                    - RetiringTrust
                    - null
                    nullable: true
                    type: string
                  renewalTime:
                    description: When cert-manager will renew. Absent with existingSecret.
                    nullable: true
                    type: string
                  revision:
                    description: The Certificate's revision. Absent with existingSecret.
                    format: int64
                    nullable: true
                    type: integer
                  rootsInUse:
                    description: The roots of all certificates that nodes and users
                      have, or are about to get.
                    items:
                      properties:
                        authority:
                          description: As in trust.
                          type: string
                        fingerprint:
                          type: string
                        issuer:
                          description: For an intermediate that stands in for a root,
                            the subject of the CA above it.
                          nullable: true
                          type: string
                        leavesNotAfter:
                          description: When the last of the certificates under it
                            expires.
                          type: string
                        notAfter:
                          type: string
                        offered:
                          description: Whether the newest certificate from an issuer
                            or Secret is under it.
                          type: boolean
                        peerNodes:
                          description: Nodes and Sentinels that have a separate certificate
                            for each other under it.
                          format: int32
                          type: integer
                        servingNodes:
                          description: Nodes and Sentinels that showed a certificate
                            under it in the last handshake.
                          format: int32
                          type: integer
                        subject:
                          type: string
                      required:
                      - authority
                      - fingerprint
                      - leavesNotAfter
                      - notAfter
                      - offered
                      - peerNodes
                      - servingNodes
                      - subject
                      type: object
                    nullable: true
                    type: array
                  served:
                    description: What clients meet, from a fresh handshake with each
                      node. Absent while none answers over TLS.
                    nullable: true
                    properties:
                      fingerprint:
                        description: SHA-256 of the oldest certificate that a node
                          showed.
                        type: string
                      notAfter:
                        description: The earliest expiry in any node's chain.
                        nullable: true
                        type: string
                      notBefore:
                        description: The start of the life that ends at notAfter.
                        nullable: true
                        type: string
                      revision:
                        description: Its revision of the Certificate. Absent with
                          existingSecret.
                        format: int64
                        nullable: true
                        type: integer
                      serial:
                        description: Its serial number, in hex.
                        type: string
                    required:
                    - fingerprint
                    - serial
                    type: object
                  trust:
                    description: 'The roots that nodes trust: those in use or retiring
                      first, and at most 20.'
                    items:
                      properties:
                        authority:
                          description: A hash of its subject and key. A CA that is
                            renewed with its old key keeps it.
                          nullable: true
                          type: string
                        fingerprint:
                          type: string
                        notAfter:
                          type: string
                        publishedAt:
                          description: Since when the CA ConfigMap holds it. Absent
                            for a root that signs only clients.
                          nullable: true
                          type: string
                        retireAt:
                          description: When nodes stop trusting this root.
                          nullable: true
                          type: string
                        subject:
                          type: string
                        trustedFor:
                          enum:
                          - ServersAndClients
                          - Servers
                          - Clients
                          - null
                          nullable: true
                          type: string
                      required:
                      - fingerprint
                      - notAfter
                      - subject
                      type: object
                    type: array
                  updatedNodes:
                    description: Nodes that showed that certificate in a fresh handshake.
                    format: int32
                    nullable: true
                    type: integer
                required:
                - trust
                type: object
              updated:
                description: Nodes that have the newest good certificate, template
                  and settings, of all nodes.
                nullable: true
                type: string
              users:
                description: The users whose password or certificate the operator
                  keeps.
                items:
                  properties:
                    certificate:
                      description: The client certificate in the user's Secret.
                      nullable: true
                      properties:
                        changedAt:
                          description: When the Secret took it.
                          type: string
                        fingerprint:
                          type: string
                        notAfter:
                          description: The earliest expiry in its chain.
                          type: string
                        notBefore:
                          description: The start of the life that ends at notAfter.
                          type: string
                        root:
                          description: SHA-256 of its root.
                          type: string
                        secret:
                          type: string
                      required:
                      - changedAt
                      - fingerprint
                      - notAfter
                      - notBefore
                      - root
                      - secret
                      type: object
                    name:
                      type: string
                    password:
                      description: A generated password.
                      nullable: true
                      properties:
                        changedAt:
                          description: When the Secret took its present password.
                          type: string
                        overlapUntil:
                          description: Until when an earlier password logs in too.
                          nullable: true
                          type: string
                        secret:
                          type: string
                      required:
                      - changedAt
                      - secret
                      type: object
                  required:
                  - name
                  type: object
                nullable: true
                type: array
              version:
                description: The oldest version of Valkey that a node runs.
                nullable: true
                type: string
              warnings:
                description: What is worth knowing, and is no fault.
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                nullable: true
                type: array
            required:
            - conditions
            - nodes
            type: object
        required:
        - spec
        title: ValkeyPool
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 36 characters, since pod and Service names
            are made from it
          rule: size(self.metadata.name) <= 36
        - message: 'failover.minReplicas is above replicas, so every write would be
            refused: lower it, or add replicas'
          rule: self.spec.?failover.?minReplicas.orValue(0) <= self.spec.?replicas.orValue(0)
        - message: 'sentinel needs replicas to promote: set spec.replicas to 1 or
            more'
          rule: '!has(self.spec.sentinel) || self.spec.?replicas.orValue(0) > 0'
        - message: 'Sentinel tells all clients one port, so it cannot go with tls.allowPlaintext:
            remove one of the two'
          rule: '!has(self.spec.sentinel) || !self.spec.?tls.?enabled.orValue(true)
            || !self.spec.?tls.?allowPlaintext.orValue(false)'
        - message: 'Sentinels would take a primary for dead if TLS went on or off,
            or changed its port: remove spec.sentinel, make the change, and add it
            again'
          rule: '!has(self.spec.sentinel) || !has(oldSelf.spec.sentinel) || (self.spec.?tls.?enabled.orValue(has(self.spec.tls)
            || self.spec.?networking.?tls.hasValue()) ? self.spec.?tls.?port.orValue(6379)
            : 0) == (oldSelf.spec.?tls.?enabled.orValue(has(oldSelf.spec.tls) || oldSelf.spec.?networking.?tls.hasValue())
            ? oldSelf.spec.?tls.?port.orValue(6379) : 0)'
        - message: 'bootstrap.replicaOf is only for a Valkey: move into one, or restore
            an RDB file by bootstrap.s3'
          rule: '!self.spec.?bootstrap.?replicaOf.hasValue()'
        - message: 'the name must be a DNS label: use - in place of .'
          rule: '!self.metadata.name.contains(''.'')'
        - message: 'bootstrap works only at creation: restore into a new resource'
          rule: '!has(self.spec.bootstrap) || !(has(self.spec.bootstrap.backup) ||
            has(self.spec.bootstrap.s3) || has(self.spec.bootstrap.replicaOf)) ||
            (has(oldSelf.spec.bootstrap) && self.spec.bootstrap == oldSelf.spec.bootstrap)
            || oldSelf.?status.?bootstrap.?phase.orValue(has(oldSelf.spec.bootstrap)
            ? ''Pending'' : ''Completed'') != ''Completed'''
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: valkeys.valkey.io
spec:
  group: valkey.io
  names:
    kind: Valkey
    plural: valkeys
    shortNames:
    - vk
    singular: valkey
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.primary
      name: Primary
      type: string
    - jsonPath: .status.tls.mode
      name: TLS
      type: string
    - jsonPath: .status.tls.served.revision
      name: Revision
      type: integer
    - jsonPath: .status.updated
      name: Updated
      type: string
    - jsonPath: .status.tls.served.notAfter
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.version
      name: Version
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One Valkey primary behind one address, its replicas, and the
          life of their TLS certificates.
        properties:
          spec:
            description: One Valkey primary behind one address, its replicas, and
              the life of their TLS certificates.
            properties:
              backup:
                description: Backups to a bucket. Each ValkeyBackup of this resource
                  goes there.
                nullable: true
                properties:
                  resources:
                    description: Requests and limits of the Jobs' container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retention:
                    description: Without it, no backup is ever deleted.
                    nullable: true
                    properties:
                      keep:
                        description: How many completed backups stay.
                        format: int32
                        maximum: 10000
                        minimum: 1
                        type: integer
                    required:
                    - keep
                    type: object
                  s3:
                    description: A bucket of Amazon S3, or of a server with its API.
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      caBundle:
                        description: 'The roots that the endpoint is verified by.
                          Default: the public ones.'
                        nullable: true
                        properties:
                          configMapName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: Default ca.crt.
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of configMapName and secretName
                          rule: has(self.configMapName) != has(self.secretName)
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        maxLength: 253
                        nullable: true
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                        type: string
                      endpoint:
                        description: 'Such as https://s3.example.com. Default: Amazon''s
                          for the region.'
                        maxLength: 400
                        nullable: true
                        pattern: ^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$
                        type: string
                      prefix:
                        description: The folder in the bucket.
                        maxLength: 400
                        nullable: true
                        type: string
                      region:
                        description: Default us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[-_a-zA-Z0-9]*$
                        type: string
                    required:
                    - bucket
                    type: object
                  schedule:
                    description: 'When to back up, as five cron fields. Default: only
                      on demand.'
                    maxLength: 256
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The Jobs' service account, whose cloud identity stands
                      in for credentialsSecret.
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                  timeZone:
                    description: An IANA time zone. Default UTC.
                    maxLength: 64
                    nullable: true
                    type: string
                required:
                - s3
                type: object
              bootstrap:
                description: Where a new resource gets its first data. No client gets
                  in until that is loaded, and it is loaded only once.
                nullable: true
                properties:
                  backup:
                    description: A ValkeyBackup in the same namespace.
                    nullable: true
                    properties:
                      name:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  replicaOf:
                    description: A running Redis or Valkey to follow. Removing this
                      cuts over.
                    nullable: true
                    properties:
                      host:
                        maxLength: 253
                        pattern: ^[-_.:a-zA-Z0-9]+$
                        type: string
                      passwordSecret:
                        nullable: true
                        properties:
                          key:
                            description: Default password.
                            maxLength: 253
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      port:
                        description: Default 6379.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        nullable: true
                        type: integer
                      tls:
                        nullable: true
                        properties:
                          caBundle:
                            description: 'The roots that the server is verified by.
                              Default: the public ones.'
                            nullable: true
                            properties:
                              configMapName:
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              key:
                                description: Default ca.crt.
                                nullable: true
                                pattern: ^[-._a-zA-Z0-9]*$
                                type: string
                              secretName:
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: set exactly one of configMapName and secretName
                              rule: has(self.configMapName) != has(self.secretName)
                          enabled:
                            description: 'Default: true if there is a caBundle.'
                            nullable: true
                            type: boolean
                        type: object
                      username:
                        maxLength: 256
                        nullable: true
                        type: string
                    required:
                    - host
                    type: object
                  resources:
                    description: Requests and limits of the Job's container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  s3:
                    description: A backup, or one RDB file, in a bucket.
                    nullable: true
                    properties:
                      bucket:
                        maxLength: 255
                        pattern: ^[a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      caBundle:
                        description: 'The roots that the endpoint is verified by.
                          Default: the public ones.'
                        nullable: true
                        properties:
                          configMapName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          key:
                            description: Default ca.crt.
                            nullable: true
                            pattern: ^[-._a-zA-Z0-9]*$
                            type: string
                          secretName:
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of configMapName and secretName
                          rule: has(self.configMapName) != has(self.secretName)
                      credentialsSecret:
                        description: A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                        maxLength: 253
                        nullable: true
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                        type: string
                      endpoint:
                        description: 'Such as https://s3.example.com. Default: Amazon''s
                          for the region.'
                        maxLength: 400
                        nullable: true
                        pattern: ^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$
                        type: string
                      path:
                        description: A backup's folder, or a file that ends in .rdb.
                          It is below the prefix, unless it begins with that.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      prefix:
                        description: The folder in the bucket.
                        maxLength: 400
                        nullable: true
                        type: string
                      region:
                        description: Default us-east-1.
                        maxLength: 64
                        nullable: true
                        pattern: ^[-_a-zA-Z0-9]*$
                        type: string
                    required:
                    - bucket
                    - path
                    type: object
                  serviceAccountName:
                    description: 'The Job''s service account. Default: that of spec.backup.'
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set only one of backup, s3 and replicaOf
                  rule: '[has(self.backup), has(self.s3), has(self.replicaOf)].filter(set,
                    set).size() <= 1'
              config:
                description: |-
                  Valkey settings. They are set live where Valkey allows it, and otherwise by an ordered restart.
                  Any setting is taken but those listed here, which are the operator's, `requirepass` aside.
                nullable: true
                properties:
                  aclfile:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: aclfile is set by the operator; remove it'
                      rule: "false"
                  appenddirname:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: appenddirname is set by the operator; remove
                        it'
                      rule: "false"
                  appendfilename:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: appendfilename is set by the operator; remove
                        it'
                      rule: "false"
                  bind:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: bind is set by the operator; remove it'
                      rule: "false"
                  bind-source-addr:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: bind-source-addr is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-allow-replica-migration:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-allow-replica-migration is set by
                        the operator; remove it'
                      rule: "false"
                  cluster-announce-bus-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-bus-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-client-ipv4:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-ipv4 is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-ipv6:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-ipv6 is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-port is set by the
                        operator; remove it'
                      rule: "false"
                  cluster-announce-client-tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-client-tls-port is set by
                        the operator; remove it'
                      rule: "false"
                  cluster-announce-hostname:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-hostname is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-announce-tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-announce-tls-port is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-config-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-config-file is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-enabled:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-enabled is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-ping-interval:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-ping-interval is set by the operator;
                        remove it'
                      rule: "false"
                  cluster-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-port is set by the operator; remove
                        it'
                      rule: "false"
                  cluster-preferred-endpoint-type:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: cluster-preferred-endpoint-type is set by
                        the operator; remove it'
                      rule: "false"
                  daemonize:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: daemonize is set by the operator; remove it'
                      rule: "false"
                  dbfilename:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: dbfilename is set by the operator; remove
                        it'
                      rule: "false"
                  dir:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: dir is set by the operator; remove it'
                      rule: "false"
                  include:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: include is set by the operator; remove it'
                      rule: "false"
                  masterauth:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: masterauth is set by the operator; remove
                        it'
                      rule: "false"
                  masteruser:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: masteruser is set by the operator; remove
                        it'
                      rule: "false"
                  port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: port is set by the operator; remove it'
                      rule: "false"
                  primaryauth:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: primaryauth is set by the operator; remove
                        it'
                      rule: "false"
                  primaryuser:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: primaryuser is set by the operator; remove
                        it'
                      rule: "false"
                  protected-mode:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: protected-mode is set by the operator; remove
                        it'
                      rule: "false"
                  replica-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replica-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  replica-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replica-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  replicaof:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: replicaof is set by the operator; remove it'
                      rule: "false"
                  requirepass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                  slave-announce-ip:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slave-announce-ip is set by the operator;
                        remove it'
                      rule: "false"
                  slave-announce-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slave-announce-port is set by the operator;
                        remove it'
                      rule: "false"
                  slaveof:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: slaveof is set by the operator; remove it'
                      rule: "false"
                  tls-auth-clients:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auth-clients is set by the operator; remove
                        it'
                      rule: "false"
                  tls-auth-clients-user:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auth-clients-user is set by the operator;
                        remove it'
                      rule: "false"
                  tls-auto-reload-interval:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-auto-reload-interval is set by the operator;
                        remove it'
                      rule: "false"
                  tls-ca-cert-dir:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-ca-cert-dir is set by the operator; remove
                        it'
                      rule: "false"
                  tls-ca-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-ca-cert-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-cert-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-client-cert-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-cert-file is set by the operator;
                        remove it'
                      rule: "false"
                  tls-client-key-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-key-file is set by the operator;
                        remove it'
                      rule: "false"
                  tls-client-key-file-pass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-client-key-file-pass is set by the operator;
                        remove it'
                      rule: "false"
                  tls-cluster:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-cluster is set by the operator; remove
                        it'
                      rule: "false"
                  tls-key-file:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-key-file is set by the operator; remove
                        it'
                      rule: "false"
                  tls-key-file-pass:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-key-file-pass is set by the operator;
                        remove it'
                      rule: "false"
                  tls-port:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-port is set by the operator; remove it'
                      rule: "false"
                  tls-replication:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: tls-replication is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocket:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocket is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocketgroup:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocketgroup is set by the operator; remove
                        it'
                      rule: "false"
                  unixsocketperm:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: unixsocketperm is set by the operator; remove
                        it'
                      rule: "false"
                  user:
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'config: user is set by the operator; remove it'
                      rule: "false"
                type: object
                x-kubernetes-preserve-unknown-fields: true
              containers:
                description: Merged onto the containers `server` and `metrics-exporter`.
                  Any other name adds a sidecar.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              deletionProtection:
                description: Refuses a delete, by the admission policy that comes
                  with the CRDs.
                nullable: true
                type: boolean
              exporter:
                description: A Prometheus exporter beside each server, on port 9121.
                nullable: true
                properties:
                  args:
                    items:
                      type: string
                    nullable: true
                    type: array
                  enabled:
                    description: Default false.
                    nullable: true
                    type: boolean
                  image:
                    description: Default docker.io/oliver006/redis_exporter:v1.99.0.
                    nullable: true
                    type: string
                  resources:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  securityContext:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              failover:
                description: When a primary is replaced, and when it stops taking
                  writes.
                nullable: true
                properties:
                  after:
                    description: How long a silent primary is waited for. One that
                      is known to be dead is not. Default 5s.
                    maxLength: 32
                    nullable: true
                    pattern: ^([0-9]+(\.[0-9]+)?(h|m|s))+$
                    type: string
                  minReplicas:
                    description: Above 0, a primary with fewer replicas in reach refuses
                      writes. Default 0.
                    format: int32
                    maximum: 16
                    minimum: 0
                    nullable: true
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: after must be at least 2s, since a primary pings its replicas
                    once a second
                  rule: '!has(self.after) || duration(self.after) >= duration(''2s'')'
              hibernate:
                description: Stops all pods, and keeps volumes, Secrets and the CA
                  ConfigMap. It needs persistence.
                nullable: true
                type: boolean
              image:
                description: A Valkey image, 9.0 or later. Unset, a cluster keeps
                  the operator's default from the day it was made.
                nullable: true
                type: string
              imagePullSecrets:
                description: As in a pod.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              metadata:
                description: Added to the pods and other objects that the operator
                  makes. A change restarts nothing.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                type: object
              networkPolicy:
                description: A NetworkPolicy that keeps the cluster bus to the cluster's
                  own pods.
                nullable: true
                properties:
                  egress:
                    description: Limits what the pods reach to each other and DNS,
                      and lets them do so where egress is denied by default.
                    nullable: true
                    type: boolean
                  enabled:
                    nullable: true
                    type: boolean
                  extraEgress:
                    description: More egress rules, as in a NetworkPolicy.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  extraIngress:
                    description: More ingress rules, as in a NetworkPolicy, for the
                      ports of sidecars.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                type: object
              networking:
                nullable: true
                properties:
                  clusterDomain:
                    description: 'The Kubernetes cluster''s DNS domain. Default: the
                      operator''s own.'
                    maxLength: 128
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?\.?$
                    type: string
                  discovery:
                    nullable: true
                    properties:
                      preferredEndpointType:
                        description: What redirects name. Default Hostname.
                        enum:
                        - IP
                        - Hostname
                        - null
                        nullable: true
                        type: string
                    type: object
                  external:
                    description: Access from outside Kubernetes. TLS passes through
                      to the nodes.
                    nullable: true
                    properties:
                      allowInsecure:
                        description: Permits exposure with no TLS, or no login.
                        nullable: true
                        type: boolean
                      domain:
                        description: The outside name. A node is <pod>.<domain>, and
                          a pool's shard <index>.<domain>.
                        maxLength: 189
                        pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$
                        type: string
                      gatewayRef:
                        description: A Gateway with a listener that passes TLS through.
                        nullable: true
                        properties:
                          name:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: 'Default: the resource''s own.'
                            maxLength: 63
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                          sectionName:
                            description: 'The listener. Default: the first that passes
                              TLS through.'
                            maxLength: 253
                            nullable: true
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      mode:
                        enum:
                        - LoadBalancer
                        - NodePort
                        - TLSRoute
                        type: string
                      serviceAnnotations:
                        additionalProperties:
                          type: string
                        description: For each Service and route. ${pod} and ${host}
                          are filled in.
                        nullable: true
                        type: object
                      sourceRanges:
                        description: 'The CIDR ranges that a load balancer admits.
                          Default: all.'
                        items:
                          maxLength: 43
                          type: string
                        maxItems: 64
                        nullable: true
                        type: array
                    required:
                    - domain
                    - mode
                    type: object
                    x-kubernetes-validations:
                    - message: 'gatewayRef and mode: TLSRoute go together: set both,
                        or neither'
                      rule: has(self.gatewayRef) == (self.mode == 'TLSRoute')
                    - message: 'only a LoadBalancer enforces sourceRanges: remove
                        them, and limit clients at the Gateway or a firewall'
                      rule: '!has(self.sourceRanges) || size(self.sourceRanges) ==
                        0 || self.mode == ''LoadBalancer'''
                  tls:
                    description: TLS as valkey-io/valkey-operator 0.5 and later spell
                      it. Its presence turns TLS on.
                    nullable: true
                    properties:
                      certificate:
                        nullable: true
                        properties:
                          secretName:
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - secretName
                        type: object
                      certificates:
                        nullable: true
                        properties:
                          server:
                            properties:
                              secretName:
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - secretName
                            type: object
                        required:
                        - server
                        type: object
                      clientAuth:
                        description: What becomes of clients' certificates.
                        nullable: true
                        properties:
                          ca:
                            description: Not supported; declared so that it is refused
                              and not dropped.
                            items:
                              description: More roots to trust, or the only ones.
                              properties:
                                configMapName:
                                  nullable: true
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                key:
                                  description: Default ca.crt.
                                  nullable: true
                                  pattern: ^[-._a-zA-Z0-9]*$
                                  type: string
                                secretName:
                                  nullable: true
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - message: set exactly one of configMapName and secretName
                                rule: has(self.configMapName) != has(self.secretName)
                            maxItems: 16
                            nullable: true
                            type: array
                          certificateUser:
                            description: CN logs a client in as the user that its
                              certificate's common name gives. Default Disabled.
                            enum:
                            - CN
                            - URI
                            - Disabled
                            - null
                            nullable: true
                            type: string
                          mode:
                            description: Default Optional.
                            enum:
                            - Optional
                            - Required
                            - Disabled
                            - null
                            nullable: true
                            type: string
                        type: object
                        x-kubernetes-validations:
                        - message: 'certificateUser: URI is not supported; use CN'
                          rule: self.?certificateUser.orValue('Disabled') != 'URI'
                        - message: 'certificateUser: CN needs clients'' certificates;
                            set mode to Optional or Required'
                          rule: self.?certificateUser.orValue('Disabled') != 'CN'
                            || self.?mode.orValue('Optional') != 'Disabled'
                        - message: 'ca is not supported: move to spec.tls, and give
                            more roots in its caBundle'
                          rule: '!has(self.ca)'
                      serverName:
                        description: A name that the certificate must hold.
                        nullable: true
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of certificate.secretName and certificates.server.secretName
                      rule: has(self.certificate) != has(self.certificates)
                type: object
              persistence:
                description: A volume for each pod, with the append-only file on.
                nullable: true
                properties:
                  reclaimPolicy:
                    description: What becomes of the volumes when the cluster is deleted.
                      Default Retain.
                    enum:
                    - Retain
                    - Delete
                    - null
                    nullable: true
                    type: string
                  size:
                    description: Such as 10Gi. It can grow if the storage class allows
                      expansion.
                    maxLength: 20
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$
                    type: string
                  storageClassName:
                    description: A change moves each pod to a new volume, by an ordered
                      restart.
                    maxLength: 253
                    nullable: true
                    type: string
                required:
                - size
                type: object
                x-kubernetes-validations:
                - message: size can only grow
                  rule: '!quantity(self.size).isLessThan(quantity(oldSelf.size))'
              podDisruptionBudget:
                description: A budget for each shard, so that a drain takes one of
                  its pods at a time.
                nullable: true
                properties:
                  mode:
                    description: Default Cluster, which is on.
                    enum:
                    - Cluster
                    - Disabled
                    - null
                    nullable: true
                    type: string
                type: object
              podSecurityContext:
                description: Replaces the pod's default security context, which runs
                  as user and group 999, or as OpenShift chooses.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                description: Replicas of each shard, besides its primary. Default
                  0.
                format: int32
                maximum: 16
                minimum: 0
                nullable: true
                type: integer
              resources:
                description: Requests and limits of the `server` container.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rollout:
                description: When, and how many at once, pods may be restarted.
                nullable: true
                properties:
                  maxParallelShards:
                    description: A count, or a percentage of the shards rounded down;
                      at least 1. Default 25%.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  paused:
                    description: Holds restarts. A certificate that would expire meanwhile
                      is reloaded in place.
                    nullable: true
                    type: boolean
                  windows:
                    description: Restarts begin only in these windows.
                    items:
                      properties:
                        duration:
                          description: How long it stays open, such as 2h.
                          pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                          type: string
                        schedule:
                          description: When the window opens, as five cron fields.
                          type: string
                        timeZone:
                          description: An IANA time zone. Default UTC.
                          nullable: true
                          type: string
                      required:
                      - duration
                      - schedule
                      type: object
                    maxItems: 16
                    nullable: true
                    type: array
                type: object
              scheduling:
                description: Where pods run. By default a shard's pods prefer different
                  nodes and zones.
                nullable: true
                properties:
                  affinity:
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  node:
                    description: Spread over Kubernetes nodes.
                    nullable: true
                    properties:
                      pinning:
                        description: Not supported; declared so that it is refused
                          and not dropped.
                        nullable: true
                        properties:
                          zones:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      spread:
                        nullable: true
                        properties:
                          pods:
                            description: All pods of the cluster. Default Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          primaries:
                            description: Only Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          shard:
                            description: The pods of one shard. Default Preferred.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'primaries is not supported, since roles move at
                            each restart: spread shard or pods instead'
                          rule: self.?primaries.?mode.orValue('Disabled') == 'Disabled'
                    type: object
                    x-kubernetes-validations:
                    - message: 'pinning is not supported: use nodeSelector or affinity
                        to choose zones'
                      rule: '!has(self.pinning)'
                  nodeSelector:
                    additionalProperties:
                      type: string
                    nullable: true
                    type: object
                  priorityClassName:
                    nullable: true
                    type: string
                  tolerations:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  topologySpreadConstraints:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  zone:
                    description: Spread over zones.
                    nullable: true
                    properties:
                      pinning:
                        description: Not supported; declared so that it is refused
                          and not dropped.
                        nullable: true
                        properties:
                          zones:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      spread:
                        nullable: true
                        properties:
                          pods:
                            description: All pods of the cluster. Default Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          primaries:
                            description: Only Disabled.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                          shard:
                            description: The pods of one shard. Default Preferred.
                            nullable: true
                            properties:
                              mode:
                                enum:
                                - Disabled
                                - Preferred
                                - Required
                                - null
                                nullable: true
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: 'primaries is not supported, since roles move at
                            each restart: spread shard or pods instead'
                          rule: self.?primaries.?mode.orValue('Disabled') == 'Disabled'
                    type: object
                    x-kubernetes-validations:
                    - message: 'pinning is not supported: use nodeSelector or affinity
                        to choose zones'
                      rule: '!has(self.pinning)'
                type: object
              sentinel:
                description: Sentinels that replace a failed primary with no operator,
                  and tell clients which pod leads.
                nullable: true
                properties:
                  config:
                    description: |-
                      Sentinel's settings: down-after-milliseconds, failover-timeout, parallel-syncs, maxclients, timeout,
                      tcp-keepalive and loglevel.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  quorum:
                    description: How many must call a primary down before it is replaced.
                      Default a majority.
                    format: int32
                    minimum: 1
                    nullable: true
                    type: integer
                  replicas:
                    description: How many Sentinels there are. Default 3.
                    format: int32
                    maximum: 9
                    minimum: 3
                    nullable: true
                    type: integer
                  resources:
                    description: Requests and limits of the `sentinel` container.
                    nullable: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - message: 'quorum is above sentinel.replicas, so no failover could
                    start: lower it, or add Sentinels'
                  rule: self.?quorum.orValue(1) <= self.?replicas.orValue(3)
              terminationGracePeriodSeconds:
                description: How long a pod may take to hand over and stop. Default
                  30.
                format: int64
                minimum: 1
                nullable: true
                type: integer
              tls:
                description: TLS for clients, replication and the cluster bus.
                nullable: true
                properties:
                  allowPlaintext:
                    description: Keeps plaintext on 6379 while clients move. The bus
                      and replication stay plaintext meanwhile.
                    nullable: true
                    type: boolean
                  ca:
                    description: The key of `existingSecret` that holds the CA. Default
                      ca.crt.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  caBundle:
                    description: More roots to trust, or the only ones.
                    nullable: true
                    properties:
                      configMapName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: Default ca.crt.
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of configMapName and secretName
                      rule: has(self.configMapName) != has(self.secretName)
                  cert:
                    description: The key of `existingSecret` that holds the certificate.
                      Default server.crt, or else tls.crt.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  certificate:
                    description: Passed to the Certificate that `issuerRef` makes.
                    nullable: true
                    properties:
                      commonName:
                        description: 'Default: the first DNS name that fits in 64
                          bytes.'
                        nullable: true
                        type: string
                      dnsNames:
                        description: Added to the names of the Services and pods.
                        items:
                          type: string
                        nullable: true
                        type: array
                      duration:
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      omitClusterNames:
                        description: Asks only for `dnsNames`, for an issuer that
                          refuses the names of Services.
                        nullable: true
                        type: boolean
                      omitShortNames:
                        description: Asks only for names that end in the cluster domain.
                        nullable: true
                        type: boolean
                      omitWildcards:
                        description: Names each pod in place of a wildcard. Scaling
                          up then needs a new certificate.
                        nullable: true
                        type: boolean
                      privateKey:
                        nullable: true
                        properties:
                          algorithm:
                            nullable: true
                            type: string
                          encoding:
                            nullable: true
                            type: string
                          rotationPolicy:
                            description: Default Always.
                            nullable: true
                            type: string
                          size:
                            format: int32
                            nullable: true
                            type: integer
                        type: object
                      renewBefore:
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      renewBeforePercentage:
                        format: int32
                        nullable: true
                        type: integer
                      secretName:
                        description: A Secret with tls.crt, tls.key and ca.crt, as
                          valkey-io/valkey-operator 0.1 to 0.4 names it. Turns TLS
                          on.
                        maxLength: 253
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      subject:
                        nullable: true
                        properties:
                          countries:
                            items:
                              type: string
                            nullable: true
                            type: array
                          localities:
                            items:
                              type: string
                            nullable: true
                            type: array
                          organizationalUnits:
                            items:
                              type: string
                            nullable: true
                            type: array
                          organizations:
                            items:
                              type: string
                            nullable: true
                            type: array
                          postalCodes:
                            items:
                              type: string
                            nullable: true
                            type: array
                          provinces:
                            items:
                              type: string
                            nullable: true
                            type: array
                          serialNumber:
                            nullable: true
                            type: string
                          streetAddresses:
                            items:
                              type: string
                            nullable: true
                            type: array
                        type: object
                      usages:
                        description: In place of digital signature, key encipherment,
                          server auth and client auth.
                        items:
                          type: string
                        maxItems: 32
                        nullable: true
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - message: 'omitClusterNames leaves the certificate no name: add
                        dnsNames'
                      rule: '!self.?omitClusterNames.orValue(false) || (has(self.dnsNames)
                        && size(self.dnsNames) > 0)'
                  clientCABundle:
                    description: More roots, trusted for clients only.
                    nullable: true
                    properties:
                      configMapName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      key:
                        description: Default ca.crt.
                        nullable: true
                        pattern: ^[-._a-zA-Z0-9]*$
                        type: string
                      secretName:
                        nullable: true
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of configMapName and secretName
                      rule: has(self.configMapName) != has(self.secretName)
                  enabled:
                    description: Required beside a source. `false` is plaintext, whatever
                      else this block holds.
                    nullable: true
                    type: boolean
                  existingSecret:
                    description: A Secret of your own with the certificate, key and
                      CA. It is only read.
                    maxLength: 253
                    nullable: true
                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$
                    type: string
                  internalCA:
                    description: 'Signs what is shown to nodes: their certificate
                      for each other, and users''. The server''s roots then admit
                      no client.'
                    nullable: true
                    properties:
                      issuerRef:
                        nullable: true
                        properties:
                          group:
                            description: Default cert-manager.io. An external issuer
                              needs its own group here.
                            nullable: true
                            type: string
                          kind:
                            description: Default Issuer.
                            nullable: true
                            type: string
                          name:
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      managed:
                        description: Has cert-manager keep a CA for this resource
                          alone.
                        nullable: true
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: 'set exactly one of managed: true and issuerRef'
                      rule: 'has(self.issuerRef) ? !self.?managed.orValue(false) :
                        has(self.managed)'
                  issuerRef:
                    description: The cert-manager issuer of the cluster's certificate.
                    nullable: true
                    properties:
                      group:
                        description: Default cert-manager.io. An external issuer needs
                          its own group here.
                        nullable: true
                        type: string
                      kind:
                        description: Default Issuer.
                        nullable: true
                        type: string
                      name:
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  key:
                    description: The key of `existingSecret` that holds the private
                      key. Default server.key, or else tls.key.
                    nullable: true
                    pattern: ^[-._a-zA-Z0-9]*$
                    type: string
                  peerSecret:
                    description: A Secret (tls.crt, tls.key, ca.crt) that nodes present
                      to each other, when their own certificate is for servers only.
                    nullable: true
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  port:
                    description: The TLS port. Default 6379.
                    format: int32
                    maximum: 65535
                    minimum: 1024
                    nullable: true
                    type: integer
                  requireClientCertificate:
                    description: Rejects clients that present no certificate from
                      a trusted CA.
                    nullable: true
                    type: boolean
                  rotation:
                    description: How a new certificate reaches the nodes.
                    nullable: true
                    properties:
                      approval:
                        description: Manual serves under a new CA once the annotation
                          valkey.io/approve-root has its fingerprint. Default Automatic.
                        enum:
                        - Automatic
                        - Manual
                        - null
                        nullable: true
                        type: string
                      clientTrustDelay:
                        description: From publishing a new CA to serving certificates
                          under it. Default 5m.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      retireAfter:
                        description: How long an old CA stays trusted after the last
                          node left it. Default 0s, or 2160h if clients present certificates.
                        nullable: true
                        pattern: ^([0-9]+(\.[0-9]+)?(d|h|m|s))+$
                        type: string
                      strategy:
                        description: RollingRestart (the default) restarts replicas,
                          then primaries. Reload closes no connection.
                        enum:
                        - RollingRestart
                        - Reload
                        - null
                        nullable: true
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'TLS has two sources: set exactly one of existingSecret
                    and issuerRef (certificate.secretName counts as one too)'
                  rule: (has(self.enabled) && !self.enabled) || [has(self.existingSecret)
                    && self.existingSecret != '', has(self.issuerRef), has(self.certificate)
                    && has(self.certificate.secretName)].filter(named, named).size()
                    <= 1
                - message: 'TLS is enabled but has no source: set exactly one of existingSecret
                    and issuerRef'
                  rule: '!has(self.enabled) || !self.enabled || [has(self.existingSecret)
                    && self.existingSecret != '''', has(self.issuerRef), has(self.certificate)
                    && has(self.certificate.secretName)].filter(named, named).size()
                    >= 1'
                - message: 'a certificate source is set but enabled is not: add enabled:
                    true, or enabled: false for plaintext'
                  rule: has(self.enabled) || (has(self.certificate) && has(self.certificate.secretName))
                    || [has(self.existingSecret) && self.existingSecret != '', has(self.issuerRef),
                    has(self.certificate) && has(self.certificate.secretName)].filter(named,
                    named).size() == 0
                - message: 'allowPlaintext keeps plaintext on 6379: set port to another
                    number, such as 6380'
                  rule: (has(self.enabled) && !self.enabled) || !has(self.allowPlaintext)
                    || !self.allowPlaintext || (has(self.port) && self.port != 6379)
                - message: 'allowPlaintext would bypass requireClientCertificate:
                    set only one of them'
                  rule: (has(self.enabled) && !self.enabled) || !has(self.allowPlaintext)
                    || !self.allowPlaintext || !has(self.requireClientCertificate)
                    || !self.requireClientCertificate
                - message: 'port: 9121, 16379 and 16380 are taken by the exporter,
                    the cluster bus and the operator; choose another'
                  rule: '!has(self.port) || !(self.port in [9121, 16379, 16380])'
                - message: 'internalCA issues what peerSecret would hold: set only
                    one of them'
                  rule: '!(has(self.internalCA) && has(self.peerSecret))'
              users:
                description: ACL users. Once there is any, `default` is off unless
                  it is listed too.
                items:
                  properties:
                    allowNamespaces:
                      description: The namespaces whose Secrets may ask for this login,
                        with the annotation valkey.io/inject-user-from.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                      maxItems: 64
                      nullable: true
                      type: array
                    certificate:
                      description: Has internalCA, or else issuerRef, issue a client
                        certificate that logs in as this user, kept in this Secret.
                      nullable: true
                      properties:
                        secretName:
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - secretName
                      type: object
                    channels:
                      nullable: true
                      properties:
                        patterns:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    commands:
                      description: Commands, such as `get` or `config|get`, and categories,
                        such as `@read`.
                      nullable: true
                      properties:
                        allow:
                          items:
                            type: string
                          nullable: true
                          type: array
                        deny:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    enabled:
                      description: Default true.
                      nullable: true
                      type: boolean
                    generatedSecret:
                      description: The Secret in which the operator keeps a login
                        with a password of its making.
                      maxLength: 253
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    keys:
                      description: Key patterns.
                      nullable: true
                      properties:
                        readOnly:
                          items:
                            type: string
                          nullable: true
                          type: array
                        readWrite:
                          items:
                            type: string
                          nullable: true
                          type: array
                        writeOnly:
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    name:
                      maxLength: 64
                      type: string
                    nopass:
                      description: Any password logs this user in.
                      nullable: true
                      type: boolean
                    passwordSecret:
                      nullable: true
                      properties:
                        keys:
                          description: 'Each key holds one valid password. Default:
                            the user''s name.'
                          items:
                            type: string
                          nullable: true
                          type: array
                        name:
                          description: Default `<cluster>-users`.
                          nullable: true
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      type: object
                    permissions:
                      description: More ACL rules, separated by spaces, applied last.
                      nullable: true
                      type: string
                    resetpass:
                      description: No password logs this user in.
                      nullable: true
                      type: boolean
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'user names that begin with _ are the operator''s own:
                      choose another'
                    rule: '!self.name.startsWith(''_'')'
                  - message: a user name must be printable ASCII with no space
                    rule: self.name.matches('^[!-~]+$')
                  - message: 'generatedSecret gives this user its password: remove
                      passwordSecret, nopass and resetpass'
                    rule: '!has(self.generatedSecret) || !(has(self.passwordSecret)
                      || self.?nopass.orValue(false) || self.?resetpass.orValue(false))'
                maxItems: 128
                nullable: true
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workloadType:
                description: Only StatefulSet. Accepted for manifests written for
                  valkey-io/valkey-operator.
                maxLength: 32
                nullable: true
                type: string
            type: object
            x-kubernetes-validations:
            - message: 'TLS is set twice: keep either spec.tls or spec.networking.tls'
              rule: '!(has(self.tls) && has(self.networking) && has(self.networking.tls))'
            - message: 'persistence cannot be removed: back up this resource, and
                restore it into a new one'
              rule: has(self.persistence) || !has(oldSelf.persistence)
            - message: 'hibernate would lose every key without persistence: add spec.persistence
                first'
              rule: '!self.?hibernate.orValue(false) || has(self.persistence)'
            - message: 'workloadType: only StatefulSet is supported; remove the field'
              rule: '!has(self.workloadType) || self.workloadType == ''StatefulSet'''
          status:
            nullable: true
            properties:
              backup:
                description: What a resource's status says of its backups.
                nullable: true
                properties:
                  dueAt:
                    description: The first time of the schedule since the last completed
                      backup. One is overdue if it has passed.
                    nullable: true
                    type: string
                  lastCompleted:
                    description: The name of the last ValkeyBackup that completed.
                    nullable: true
                    type: string
                  lastCompletedAt:
                    nullable: true
                    type: string
                  lastFailed:
                    nullable: true
                    type: string
                  lastFailedAt:
                    nullable: true
                    type: string
                  nextAt:
                    description: The next time of the schedule.
                    nullable: true
                    type: string
                  running:
                    nullable: true
                    type: string
                type: object
              binding:
                description: The Secret that tells applications how to connect, per
                  the Service Binding specification.
                nullable: true
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              bootstrap:
                nullable: true
                properties:
                  keys:
                    description: How many keys have been loaded.
                    format: int64
                    nullable: true
                    type: integer
                  lagBytes:
                    description: 'With replicaOf: how much of the source''s stream
                      of writes has yet to be applied here.'
                    format: int64
                    nullable: true
                    type: integer
                  phase:
                    enum:
                    - Pending
                    - Loading
                    - Following
                    - Completed
                    - Failed
                    type: string
                  sourceLostAt:
                    description: 'With replicaOf: since when the link to the source
                      is down.'
                    nullable: true
                    type: string
                required:
                - phase
                type: object
              boundVolumes:
                description: Volume claims that are bound. Absent without persistence.
                format: int32
                nullable: true
                type: integer
              conditions:
                description: Ready, TLSReady, Progressing and Degraded.
                items:
                  properties:
                    lastTransitionTime:
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              externalEndpoints:
                description: The addresses outside Kubernetes that exist.
                items:
                  properties:
                    host:
                      type: string
                    pod:
                      description: Set where the address leads to one pod alone.
                      nullable: true
                      type: string
                    port:
                      format: int32
                      type: integer
                  required:
                  - host
                  - port
                  type: object
                nullable: true
                type: array
              fleet:
                description: Its turn among the resources that restart for a certificate.
                nullable: true
                properties:
                  completedAt:
                    description: When its restarts for a certificate last ended.
                    nullable: true
                    type: string
                  paused:
                    description: The operator's fleet.paused holds every restart.
                    nullable: true
                    type: boolean
                  position:
                    description: Its place in the queue, from 1.
                    format: int32
                    nullable: true
                    type: integer
                  stuckAt:
                    description: When its restarts first got stuck. Absent once they
                      have ended.
                    nullable: true
                    type: string
                  turn:
                    description: Absent while no pod is to restart for a certificate.
                    enum:
                    - Queued
                    - Held
                    - Restarting
                    - Stuck
                    - null
                    nullable: true
                    type: string
                type: object
              injections:
                description: The ConfigMaps and Secrets that ask for the CA or a login
                  by an annotation. At most 100.
                items:
                  properties:
                    kind:
                      description: ConfigMap or Secret.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    state:
                      enum:
                      - Pending
                      - Current
                      - Refused
                      - Failed
                      type: string
                    user:
                      description: Whose login a Secret asks for.
                      nullable: true
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - state
                  type: object
                nullable: true
                type: array
              nodes:
                items:
                  properties:
                    fingerprint:
                      description: SHA-256 of the certificate that the node showed
                        in the last handshake.
                      nullable: true
                      type: string
                    notAfter:
                      nullable: true
                      type: string
                    pod:
                      type: string
                    role:
                      description: primary, replica, or unknown while the node does
                        not answer or has not joined.
                      type: string
                    shard:
                      format: int32
                      type: integer
                    version:
                      description: The version of Valkey.
                      nullable: true
                      type: string
                  required:
                  - pod
                  - role
                  - shard
                  type: object
                type: array
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              observedPasswordRequest:
                description: The same for valkey.io/password-requested.
                nullable: true
                type: string
              observedRestartRequest:
                description: The value of the annotation valkey.io/restart-requested
                  that this status has taken into account.
                nullable: true
                type: string
              observedSwitchoverRequest:
                description: The same for valkey.io/switchover-requested.
                nullable: true
                type: string
              primary:
                description: 'Of a Valkey: the pod that its client Service leads to.'
                nullable: true
                type: string
              readyShards:
                description: Shards whose primary serves clients.
                format: int32
                nullable: true
                type: integer
              reason:
                description: The reason of the condition that says most about the
                  state.
                nullable: true
                type: string
              sentinel:
                description: Of a Valkey or a ValkeyPool that has Sentinels.
                nullable: true
                properties:
                  inTouch:
                    description: The same two numbers.
                    format: int32
                    type: integer
                  needed:
                    description: 'How many Sentinels a failover takes: the quorum,
                      and at least a majority.'
                    format: int32
                    type: integer
                  nodes:
                    description: Their role is sentinel, and their shard -1.
                    items:
                      properties:
                        fingerprint:
                          description: SHA-256 of the certificate that the node showed
                            in the last handshake.
                          nullable: true
                          type: string
                        notAfter:
                          nullable: true
                          type: string
                        pod:
                          type: string
                        role:
                          description: primary, replica, or unknown while the node
                            does not answer or has not joined.
                          type: string
                        shard:
                          format: int32
                          type: integer
                        version:
                          description: The version of Valkey.
                          nullable: true
                          type: string
                      required:
                      - pod
                      - role
                      - shard
                      type: object
                    type: array
                  quorum:
                    format: int32
                    type: integer
                  ready:
                    description: Sentinels that are in touch with enough others for
                      a failover, of all Sentinels.
                    type: string
                  replicas:
                    format: int32
                    type: integer
                required:
                - inTouch
                - needed
                - nodes
                - quorum
                - ready
                - replicas
                type: object
              shards:
                description: Of a ValkeyPool, in order.
                items:
                  properties:
                    index:
                      format: int32
                      type: integer
                    primary:
                      description: The pod that its client Service leads to.
                      nullable: true
                      type: string
                    service:
                      description: The name of its client Service.
                      type: string
                  required:
                  - index
                  - service
                  type: object
                nullable: true
                type: array
              state:
                enum:
                - Initializing
                - Reconciling
                - Ready
                - Degraded
                - Failed
                - Hibernated
                - null
                nullable: true
                type: string
              tls:
                nullable: true
                properties:
                  awaitedRoot:
                    description: SHA-256 of the root that valkey.io/approve-root is
                      awaited for.
                    nullable: true
                    type: string
                  fingerprint:
                    description: SHA-256 of the certificate that nodes are to serve
                      now.
                    nullable: true
                    type: string
                  forwardSecrecy:
                    description: Whether nodes offer only ciphers with forward secrecy,
                      unless spec.config says otherwise.
                    nullable: true
                    type: boolean
                  history:
                    description: The last five rotations, newest first.
                    items:
                      properties:
                        cause:
                          enum:
                          - Renewal
                          - NewNames
                          - NewCA
                          - PeerRenewal
                          - NewPeerCA
                          type: string
                        end:
                          nullable: true
                          type: string
                        fingerprint:
                          description: SHA-256 of the certificate for clients.
                          type: string
                        method:
                          description: Absent until nodes begin to take it.
                          enum:
                          - Reload
                          - RollingRestart
                          - ReloadedInPlace
                          - null
                          nullable: true
                          type: string
                        outcome:
                          enum:
                          - InProgress
                          - Completed
                          - Superseded
                          type: string
                        peerFingerprint:
                          description: SHA-256 of the certificate for other nodes,
                            if that is another.
                          nullable: true
                          type: string
                        start:
                          description: When the operator first saw the new certificate.
                          type: string
                      required:
                      - cause
                      - fingerprint
                      - outcome
                      - start
                      type: object
                    nullable: true
                    type: array
                  issuer:
                    description: Whether a change of the issuer's CA is noticed before
                      the next renewal.
                    nullable: true
                    type: string
                  mode:
                    enum:
                    - Plaintext
                    - TLS
                    - mTLS
                    - Mixed
                    nullable: true
                    type: string
                  notAfter:
                    description: The earliest expiry in that certificate's chain.
                    nullable: true
                    type: string
                  notBefore:
                    nullable: true
                    type: string
                  phase:
                    enum:
                    - Pending
                    - Current
                    - AddingTrust
                    - AwaitingClients
                    - ReplacingLeaves
                    - RetiringTrust
                    - null
                    nullable: true
                    type: string
                  renewalTime:
                    description: When cert-manager will renew. Absent with existingSecret.
                    nullable: true
                    type: string
                  revision:
                    description: The Certificate's revision. Absent with existingSecret.
                    format: int64
                    nullable: true
                    type: integer
                  rootsInUse:
                    description: The roots of all certificates that nodes and users
                      have, or are about to get.
                    items:
                      properties:
                        authority:
                          description: As in trust.
                          type: string
                        fingerprint:
                          type: string
                        issuer:
                          description: For an intermediate that stands in for a root,
                            the subject of the CA above it.
                          nullable: true
                          type: string
                        leavesNotAfter:
                          description: When the last of the certificates under it
                            expires.
                          type: string
                        notAfter:
                          type: string
                        offered:
                          description: Whether the newest certificate from an issuer
                            or Secret is under it.
                          type: boolean
                        peerNodes:
                          description: Nodes and Sentinels that have a separate certificate
                            for each other under it.
                          format: int32
                          type: integer
                        servingNodes:
                          description: Nodes and Sentinels that showed a certificate
                            under it in the last handshake.
                          format: int32
                          type: integer
                        subject:
                          type: string
                      required:
                      - authority
                      - fingerprint
                      - leavesNotAfter
                      - notAfter
                      - offered
                      - peerNodes
                      - servingNodes
                      - subject
                      type: object
                    nullable: true
                    type: array
                  served:
                    description: What clients meet, from a fresh handshake with each
                      node. Absent while none answers over TLS.
                    nullable: true
                    properties:
                      fingerprint:
                        description: SHA-256 of the oldest certificate that a node
                          showed.
                        type: string
                      notAfter:
                        description: The earliest expiry in any node's chain.
                        nullable: true
                        type: string
                      notBefore:
                        description: The start of the life that ends at notAfter.
                        nullable: true
                        type: string
                      revision:
                        description: Its revision of the Certificate. Absent with
                          existingSecret.
                        format: int64
                        nullable: true
                        type: integer
                      serial:
                        description: Its serial number, in hex.
                        type: string
                    required:
                    - fingerprint
                    - serial
                    type: object
                  trust:
                    description: 'The roots that nodes trust: those in use or retiring
                      first, and at most 20.'
                    items:
                      properties:
                        authority:
                          description: A hash of its subject and key. A CA that is
                            renewed with its old key keeps it.
                          nullable: true
                          type: string
                        fingerprint:
                          type: string
                        notAfter:
                          type: string
                        publishedAt:
                          description: Since when the CA ConfigMap holds it. Absent
                            for a root that signs only clients.
                          nullable: true
                          type: string
                        retireAt:
                          description: When nodes stop trusting this root.
                          nullable: true
                          type: string
                        subject:
                          type: string
                        trustedFor:
                          enum:
                          - ServersAndClients
                          - Servers
                          - Clients
                          - null
                          nullable: true
                          type: string
                      required:
                      - fingerprint
                      - notAfter
                      - subject
                      type: object
                    type: array
                  updatedNodes:
                    description: Nodes that showed that certificate in a fresh handshake.
                    format: int32
                    nullable: true
                    type: integer
                required:
                - trust
                type: object
              updated:
                description: Nodes that have the newest good certificate, template
                  and settings, of all nodes.
                nullable: true
                type: string
              users:
                description: The users whose password or certificate the operator
                  keeps.
                items:
                  properties:
                    certificate:
                      description: The client certificate in the user's Secret.
                      nullable: true
                      properties:
                        changedAt:
                          description: When the Secret took it.
                          type: string
                        fingerprint:
                          type: string
                        notAfter:
                          description: The earliest expiry in its chain.
                          type: string
                        notBefore:
                          description: The start of the life that ends at notAfter.
                          type: string
                        root:
                          description: SHA-256 of its root.
                          type: string
                        secret:
                          type: string
                      required:
                      - changedAt
                      - fingerprint
                      - notAfter
                      - notBefore
                      - root
                      - secret
                      type: object
                    name:
                      type: string
                    password:
                      description: A generated password.
                      nullable: true
                      properties:
                        changedAt:
                          description: When the Secret took its present password.
                          type: string
                        overlapUntil:
                          description: Until when an earlier password logs in too.
                          nullable: true
                          type: string
                        secret:
                          type: string
                      required:
                      - changedAt
                      - secret
                      type: object
                  required:
                  - name
                  type: object
                nullable: true
                type: array
              version:
                description: The oldest version of Valkey that a node runs.
                nullable: true
                type: string
              warnings:
                description: What is worth knowing, and is no fault.
                items:
                  properties:
                    message:
                      type: string
                    reason:
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                nullable: true
                type: array
            required:
            - conditions
            - nodes
            type: object
        required:
        - spec
        title: Valkey
        type: object
        x-kubernetes-validations:
        - message: the name must be at most 36 characters, since pod and Service names
            are made from it
          rule: size(self.metadata.name) <= 36
        - message: 'failover.minReplicas is above replicas, so every write would be
            refused: lower it, or add replicas'
          rule: self.spec.?failover.?minReplicas.orValue(0) <= self.spec.?replicas.orValue(0)
        - message: 'sentinel needs replicas to promote: set spec.replicas to 1 or
            more'
          rule: '!has(self.spec.sentinel) || self.spec.?replicas.orValue(0) > 0'
        - message: 'Sentinel tells all clients one port, so it cannot go with tls.allowPlaintext:
            remove one of the two'
          rule: '!has(self.spec.sentinel) || !self.spec.?tls.?enabled.orValue(true)
            || !self.spec.?tls.?allowPlaintext.orValue(false)'
        - message: 'Sentinels would take a primary for dead if TLS went on or off,
            or changed its port: remove spec.sentinel, make the change, and add it
            again'
          rule: '!has(self.spec.sentinel) || !has(oldSelf.spec.sentinel) || (self.spec.?tls.?enabled.orValue(has(self.spec.tls)
            || self.spec.?networking.?tls.hasValue()) ? self.spec.?tls.?port.orValue(6379)
            : 0) == (oldSelf.spec.?tls.?enabled.orValue(has(oldSelf.spec.tls) || oldSelf.spec.?networking.?tls.hasValue())
            ? oldSelf.spec.?tls.?port.orValue(6379) : 0)'
        - message: 'the name must be a DNS label: use - in place of .'
          rule: '!self.metadata.name.contains(''.'')'
        - message: 'bootstrap works only at creation: restore into a new resource'
          rule: '!has(self.spec.bootstrap) || !(has(self.spec.bootstrap.backup) ||
            has(self.spec.bootstrap.s3) || has(self.spec.bootstrap.replicaOf)) ||
            (has(oldSelf.spec.bootstrap) && self.spec.bootstrap == oldSelf.spec.bootstrap)
            || oldSelf.?status.?bootstrap.?phase.orValue(has(oldSelf.spec.bootstrap)
            ? ''Pending'' : ''Completed'') != ''Completed'''
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "valkey-system:valkey-tls-operator"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [valkey.io]
    resources: [valkeyclusters, valkeys, valkeypools]
    verbs: [get, list, watch]
  - apiGroups: [valkey.io]
    resources: [valkeyclusters/status, valkeys/status, valkeypools/status, valkeybackups/status]
    verbs: [patch]
  - apiGroups: [valkey.io]
    resources: [valkeybackups]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [valkey.io]
    resources: [valkeynodes]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [tlsroutes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [cert-manager.io]
    resources: [certificates, certificaterequests]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [certificates/status]
    verbs: [patch]
  - apiGroups: [cert-manager.io]
    resources: [issuers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cert-manager.io]
    resources: [clusterissuers]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "valkey-system:valkey-tls-operator:view"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [valkey.io]
    resources: [valkeyclusters, valkeys, valkeypools, valkeybackups, valkeynodes]
    verbs: [get, list, watch]
  - apiGroups: [valkey.io]
    resources: [valkeyclusters/status, valkeys/status, valkeypools/status, valkeybackups/status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "valkey-system:valkey-tls-operator:edit"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [valkey.io]
    resources: [valkeyclusters, valkeys, valkeypools, valkeybackups]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "valkey-system:valkey-tls-operator"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "valkey-system:valkey-tls-operator"
subjects:
  - kind: ServiceAccount
    name: valkey-tls-operator
    namespace: "valkey-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "valkey-tls-operator-lease"
  namespace: "valkey-system"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [valkey-tls-operator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "valkey-tls-operator-lease"
  namespace: "valkey-system"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "valkey-tls-operator-lease"
subjects:
  - kind: ServiceAccount
    name: valkey-tls-operator
    namespace: "valkey-system"
---
# Headless, since only the leader has the clusters' metrics and each pod must be scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: valkey-tls-operator
  namespace: "valkey-system"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
  ports:
    - name: http
      port: 8080
      targetPort: http
      protocol: TCP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: valkey-tls-operator
  namespace: "valkey-system"
  labels:
    app.kubernetes.io/name: valkey-tls-operator
    app.kubernetes.io/instance: "valkey-tls-operator"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: valkey-tls-operator
      app.kubernetes.io/instance: "valkey-tls-operator"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: valkey-tls-operator
        app.kubernetes.io/name: valkey-tls-operator
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: valkey-tls-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: valkey-tls-operator
              app.kubernetes.io/instance: "valkey-tls-operator"
      containers:
        - name: operator
          image: "valkey-tls-operator:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - --lease-name=valkey-tls-operator
            - --lease-duration=15s
            - --log-format=json
            - "--log-level=info"
            - --cluster-resource-namespace=cert-manager
          env:
            - name: VALKEY_OPERATOR_IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: VALKEY_OPERATOR_LEASE_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: VALKEY_OPERATOR_IMAGE
              value: "valkey-tls-operator:0.1.0"
            - name: VALKEY_OPERATOR_HAS_DELETION_POLICY
              value: "true"
            - name: VALKEY_OPERATOR_MAX_CONCURRENT_RESTARTS
              value: "10"
            - name: VALKEY_OPERATOR_FLEET_PAUSED
              value: "false"
          ports:
            - name: http
              containerPort: 8080
              protocol: TCP
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 20
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: deletion-protection.valkey.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [valkey.io]
        apiVersions: ["*"]
        resources: [valkeyclusters, valkeys, valkeypools]
        operations: [DELETE]
  validations:
    - expression: dyn(oldObject).?spec.?deletionProtection.orValue(false) != true
      reason: Forbidden
      messageExpression: >-
        'spec.deletionProtection is true. To delete it, first run: kubectl -n ' + request.namespace +
        ' patch ' + request.resource.resource + '.valkey.io ' + oldObject.metadata.name +
        ' --type merge -p \'{"spec":{"deletionProtection":false}}\''
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: valkey-tls-operator
  name: deletion-protection.valkey.io
spec:
  policyName: deletion-protection.valkey.io
  validationActions: [Deny]
