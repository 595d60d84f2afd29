# The template fills in the @NAMES@, and links each alert to its section of the troubleshooting page.
# Aggregating away `instance` and `reason` keeps an alert's identity, and its timer, when they change.
# `resource` is the kind, and is absent for a ValkeyCluster. It tells two that claim one name apart.
# A hibernated resource has no client to harm. What is still wrong when it wakes alerts then.

# The operator itself says when a certificate that nothing will renew is in the last third of its life.
- alert: ValkeyCertificateExpiring
  expr: |
    count by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="TLSReady", reason="ExpiringSoon"})
    unless @HIBERNATED@
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A @KIND@'s certificate or CA needs renewing.
    description: >-
      A certificate of @NAME@ is near its end, and the operator cannot renew it.
      See `@STATUS@`.

# The last tenth of the served certificate's life, or its last week. While no node answers, the one that they are to
# serve stands in. A renewal that is planned later than that gets half its margin, unless the plan is for a far
# shorter certificate than the served one.
- alert: ValkeyCertificateExpiring
  expr: |
    (
      min by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind=~"served|node"})
      or min by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="chain"})
    ) - time()
    < clamp_max((
      max by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="served"})
      - max by (namespace, resource, cluster) (valkey_operator_served_certificate_start_timestamp_seconds{@JOB@})
      or
      max by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="chain"})
      - max by (namespace, resource, cluster) (valkey_operator_certificate_start_timestamp_seconds{@JOB@})
    ) / 10, 7 * 86400)
    unless (
      (
        min by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind=~"served|node"})
        or min by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="chain"})
      ) - time()
      > ((
        max by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="chain"})
        - max by (namespace, resource, cluster) (valkey_operator_certificate_renewal_timestamp_seconds{@JOB@})
      ) / 2 > 0)
      unless (
        max by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="served"})
        - max by (namespace, resource, cluster) (valkey_operator_served_certificate_start_timestamp_seconds{@JOB@})
      ) > 2 * (
        max by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="chain"})
        - max by (namespace, resource, cluster) (valkey_operator_certificate_start_timestamp_seconds{@JOB@})
      )
    )
    unless @HIBERNATED@
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: A @KIND@'s certificate is about to expire, or has.
    description: >-
      The certificate of @NAME@
      {{ if gt $value 0.0 }}expires in {{ $value | humanizeDuration }}{{ else }}has expired{{ end }}.
      See `@STATUS@`.

# The last tenth of its life, or its last week. It is renewed as late as the nodes' own, so it gets half that margin.
- alert: ValkeyUserCertificateExpiring
  expr: |
    min by (namespace, resource, cluster, user) (valkey_operator_user_certificate_expiry_timestamp_seconds{@JOB@}) - time()
    < clamp_max((
      min by (namespace, resource, cluster, user) (valkey_operator_user_certificate_expiry_timestamp_seconds{@JOB@})
      - min by (namespace, resource, cluster, user) (valkey_operator_user_certificate_start_timestamp_seconds{@JOB@})
    ) / 10, 7 * 86400)
    unless (
      min by (namespace, resource, cluster, user) (valkey_operator_user_certificate_expiry_timestamp_seconds{@JOB@}) - time()
      > on (namespace, resource, cluster) group_left () ((
        max by (namespace, resource, cluster) (valkey_operator_certificate_expiry_timestamp_seconds{@JOB@, kind="chain"})
        - max by (namespace, resource, cluster) (valkey_operator_certificate_renewal_timestamp_seconds{@JOB@})
      ) / 2 > 0)
    )
    unless @HIBERNATED@
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: The certificate of a @KIND@'s user is about to expire, or has.
    description: >-
      The certificate of user {{ $labels.user }} of @NAME@
      {{ if gt $value 0.0 }}expires in {{ $value | humanizeDuration }}{{ else }}has expired{{ end }}.
      See `@STATUS@`.

# TLSReady stays True while a slow issuer is within its time. The `or` is for a certificate other than the server's.
- alert: ValkeyRenewalOverdue
  expr: |
    (
      time() - max by (namespace, resource, cluster) (valkey_operator_certificate_renewal_timestamp_seconds{@JOB@}) > 0
      unless max by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="TLSReady"}) == 1
      or max by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="TLSReady", reason="RenewalOverdue"}) == 0
    )
    unless @HIBERNATED@
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: cert-manager has not renewed a @KIND@'s certificate.
    description: >-
      The certificate of @NAME@
      {{ if gt $value 0.0 }}was due for renewal {{ $value | humanizeDuration }} ago{{ else }}for its peers is overdue for renewal{{ end }}.
      See `@STATUS@`.

- alert: ValkeyTLSNotReady
  expr: |
    max by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="TLSReady", reason!~"RenewalOverdue|Issuing"}) == 0
    unless @HIBERNATED@
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A @KIND@'s TLS material is missing or was refused.
    description: >-
      @NAME@ has no usable new certificate. Its nodes keep the last good one, if any.
      See `@STATUS@`.

# A large cluster may take hours, so what counts is whether any node was finished lately.
- alert: ValkeyRotationStuck
  expr: |
    max by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="Progressing",
      reason!~"Paused|OutsideWindow|AwaitingClients|Issuing|ClientCertificatePending|Forming|Scaling|MigratingSlots|GrowingVolume",
      reason!~"Queued|AwaitingJob|Restoring|Hibernating|Waking"}) == 1
    unless
    max by (namespace, resource, cluster) (valkey_operator_nodes_out_of_date{@JOB@})
    < max by (namespace, resource, cluster) (max_over_time(valkey_operator_nodes_out_of_date{@JOB@}[15m]))
    unless @HIBERNATED@
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A rotation or restart of a @KIND@ makes no progress.
    description: >-
      @NAME@ has finished no node for at least 15 minutes.
      See `@STATUS@`.

- alert: ValkeyStaleCertificate
  expr: |
    max by (namespace, resource, cluster, pod) (valkey_operator_node_certificate_stale{@JOB@}) == 1
    unless on (namespace, resource, cluster)
    valkey_operator_condition{@JOB@, type="Progressing", reason=~"Paused|OutsideWindow|Queued|AwaitingClients|AwaitingJob"}
    unless on (namespace, resource, cluster)
    max by (namespace, resource, cluster) (valkey_operator_nodes_out_of_date{@JOB@})
    < max by (namespace, resource, cluster) (max_over_time(valkey_operator_nodes_out_of_date{@JOB@}[15m]))
    unless @HIBERNATED@
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: A Valkey node serves another certificate than the current one.
    description: >-
      Pod {{ $labels.pod }} of @NAME@ has not taken up the current certificate.
      See `@STATUS@`.

- alert: ValkeyDegraded
  expr: |
    max by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="Degraded", reason!="DataLost"}) == 1
    unless @HIBERNATED@
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A @KIND@ has a fault that the operator cannot mend.
    description: >-
      @NAME@ is degraded.
      See `@STATUS@`.

- alert: ValkeyDegraded
  expr: |
    max by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="Ready", reason=~"SlotsUnserved|NoPrimary|NoEndpoints|ClientsRefused"}) == 0
    unless @HIBERNATED@
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: >-
      A @KIND@ {{ if $labels.resource }}lacks a primary{{ else }}does not serve all its slots{{ end }},
      or lets no new client in.
    description: >-
      Clients of @NAME@ get errors.
      See `@STATUS@`.

- alert: ValkeyDataLost
  expr: |
    max by (namespace, resource, cluster) (valkey_operator_condition{@JOB@, type="Degraded", reason="DataLost"}) == 1
    unless @HIBERNATED@
  labels: {severity: critical}
  annotations:
    summary: A @KIND@ has lost data.
    description: >-
      Every copy of a shard of @NAME@ was gone, and
      {{ if $labels.resource }}the shard is{{ else }}its slots are{{ end }} served again, empty.
      See `@STATUS@`.

# The series is the first scheduled time since the last good backup, so this suits any schedule. The hour is for the backup itself.
- alert: ValkeyBackupOverdue
  expr: |
    time() - max by (namespace, resource, cluster) (valkey_operator_backup_due_timestamp_seconds{@JOB@}) > 0
    unless @HIBERNATED@
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: A @KIND@'s last good backup is older than its schedule allows.
    description: >-
      A backup of @NAME@ was due {{ $value | humanizeDuration }} ago, and none has completed since.
      See `@STATUS@`.

- alert: ValkeyBackupFailed
  expr: |
    max by (namespace, resource, cluster) (valkey_operator_warning{@JOB@, reason="BackupFailed"})
    unless @HIBERNATED@
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A @KIND@'s latest backup has failed.
    description: >-
      The latest backup of @NAME@ has failed. Earlier ones are untouched.
      See `@STATUS@`.

- alert: ValkeyFleetHeld
  expr: |
    max(valkey_operator_fleet_held{@JOB@}) == 1
  for: 5m
  labels: {severity: warning, namespace: "@NAMESPACE@"}
  annotations:
    summary: Restarts for certificates are held, since several resources in a row got stuck.
    description: >-
      The operator in namespace @NAMESPACE@ gives no further resource its turn until one whose `status.fleet.turn` is Stuck
      recovers, is deleted or is paused.

# Every other alert here is silent meanwhile, so one that leads only between crashes counts as down too.
- alert: ValkeyOperatorDown
  expr: |
    absent(avg_over_time((max(valkey_operator_leader{@JOB@}) or vector(0))[6m:30s]) > 0.5)
  for: 5m
  labels: {severity: critical, namespace: "@NAMESPACE@"}
  annotations:
    summary: No replica of the Valkey TLS operator is leading.
    description: >-
      The operator in namespace @NAMESPACE@ is down, has no Lease, or is not scraped. Valkey goes on serving, but
      no certificate is rotated, no lost primary of a Valkey or a ValkeyPool is replaced, and only the exporters' alerts can fire.
