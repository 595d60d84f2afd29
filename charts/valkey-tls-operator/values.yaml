image:
  repository: valkey-tls-operator
  # The chart's appVersion if empty.
  tag: ""
  # sha256:...; takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads and the others stand by.
replicas: 1
# How long a standby waits for a leader that died without giving up the Lease.
leaseDuration: 15s

crds:
  # Install and upgrade the CRDs, and the admission policy that enforces deletionProtection.
  # Only one release in a Kubernetes cluster may do so. Neither uninstalling nor rolling back removes one.
  install: true
  # With the CRDs, let Kubernetes' view role read all five kinds, and its edit and admin roles write all but ValkeyNode.
  userRoles: true
  # Says that somebody else has installed that policy. An operator with watchNamespaces cannot see it.
  hasDeletionPolicy: false

# Manage only these namespaces, with a Role in each and no ClusterRole for the operator. Empty means all.
watchNamespaces: []
# Manage only the Valkeys, ValkeyPools and ValkeyClusters that match this label selector, such as "team=payments".
clusterSelector: ""

fleet:
  # How many resources may restart for a certificate at once. The rest queue. 0 is no limit.
  maxConcurrentRestarts: 10
  # A change freeze: as rollout.paused on every resource.
  paused: false

# The image of a Valkey, ValkeyPool or ValkeyCluster that names none. Empty means the operator's own default.
defaultImage: ""
# Empty means the domain in the pod's resolv.conf.
clusterDomain: ""

certManager:
  # Where cert-manager keeps the Secrets of ClusterIssuers.
  clusterResourceNamespace: cert-manager

# Has the API server refuse `containers` and privileged settings in the namespaces that this release manages.
# It is a ValidatingAdmissionPolicy, which is cluster-wide. docs/security.md says what it covers.
tenantPolicy:
  enabled: false
  # Namespaces in which nothing is refused.
  exemptNamespaces: []
  # Where `image` and `exporter.image` may come from, besides the repository of defaultImage. "*" allows any.
  imageRepositories: [docker.io/valkey/valkey, docker.io/oliver006/redis_exporter]
  # How the keys of spec.metadata.annotations and networking.external.serviceAnnotations may begin. "" allows any.
  annotationPrefixes: [prometheus.io/]
  # networking.external.domain must lie under <namespace>.<one of these>. "*" allows any.
  externalDomains: []
  # What s3.endpoint of `backup` and `bootstrap` may be. "" stands for AWS's own, and "*" allows any.
  s3Endpoints: []
  # The service accounts that their Jobs may be given, in any namespace. "*" allows any.
  serviceAccounts: []
  # What bootstrap.replicaOf may follow, as host:port. "*" allows any.
  replicaOfSources: []

# json or text.
logFormat: json
# error, warn, info, debug or trace.
logLevel: info

# Limits the operator's own pods to DNS, the API server and Valkey pods.
networkPolicy:
  enabled: false
  # The NetworkPolicy peers that may read /metrics. Empty means none.
  metricsFrom: []
  # The ports that the API server really listens on, behind its Service.
  apiServerPorts: [443, 6443]

# These three need the Prometheus Operator's CRDs. Their labels are for your Prometheus's selectors.
# Scrapes the operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Applied after the chart's own.
  relabelings: []
  metricRelabelings: []
# Scrapes Valkey itself: each resource that has exporter.enabled.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Applied after the chart's own.
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # The names of alerts to leave out.
  disabled: []
  # Where your readers find docs/troubleshooting.md. Each alert links to its section.
  runbookURL: docs/troubleshooting.md
  # The `job` label of the operator's series, if something other than the ServiceMonitor scrapes it.
  job: ""

# A ConfigMap with both dashboards for Grafana's sidecar, labelled grafana_dashboard=1.
grafanaDashboard:
  enabled: false
  labels: {}
  annotations: {}
  # The release's if empty.
  namespace: ""

# The name of the Deployment, its Lease and its other objects, if not derived from the release's.
fullnameOverride: ""
serviceAccount:
  annotations: {}
podLabels: {}
podAnnotations: {}

resources:
  requests:
    cpu: 50m
    memory: 64Mi

# These two meet the `restricted` Pod Security level. The user comes from the image, or from OpenShift.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, replicas prefer different nodes.
topologySpreadConstraints: []
