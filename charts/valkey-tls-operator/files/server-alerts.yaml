# Alerts on the exporters' series. The template treats them as those of alerts.yaml.
# Only what INFO tells is there: the exporter may not read CONFIG.
# Replicas mirror their primary, so an alert about data is for a shard, and outlasts a failover.

# A cache is meant to be full. Under a volatile policy, only keys that expire make it one.
- alert: ValkeyMemoryNearLimit
  expr: |
    max by (namespace, resource, cluster, shard) (
      (redis_memory_used_bytes{@EXPORTERS@} - redis_mem_not_counted_for_eviction_bytes{@EXPORTERS@})
      / (redis_memory_max_bytes{@EXPORTERS@} > 0) > 0.9
      unless on (namespace, pod) redis_instance_info{@EXPORTERS@, maxmemory_policy=~"allkeys-.*"}
      unless on (namespace, pod) (
        redis_instance_info{@EXPORTERS@, maxmemory_policy=~"volatile-.*"}
        and on (namespace, pod)
        sum by (namespace, pod) (redis_db_keys_expiring{@EXPORTERS@}) > sum by (namespace, pod) (redis_db_keys{@EXPORTERS@}) / 10
      )
    )
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A @KIND@ is near maxmemory, and can evict little or nothing.
    description: >-
      Shard {{ $labels.shard }} of @NAME@ uses {{ $value | humanizePercentage }} of maxmemory. At the limit it refuses writes.
      See `@STATUS@`.

# A cache is meant to evict, too, but not all that it holds within an hour.
- alert: ValkeyEvictingFast
  expr: |
    max by (namespace, resource, cluster, shard) (rate(redis_evicted_keys_total{@EXPORTERS@}[5m]))
    > max by (namespace, resource, cluster, shard) (sum without (db) (redis_db_keys{@EXPORTERS@})) / 3600
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A @KIND@ evicts more keys in an hour than it holds.
    description: >-
      Shard {{ $labels.shard }} of @NAME@ evicts {{ $value | humanize }} keys a second.
      See `@STATUS@`.

# The bytes behind, over the bytes written in a second. INFO's own `lag` is only the age of the last
# acknowledgement, which a replica that applies nothing still sends. A backup counts as a replica, but is never online.
- alert: ValkeyReplicationLagging
  expr: |
    count by (namespace, resource, cluster, shard) (
      (
        redis_master_repl_offset{@EXPORTERS@}
        - ignoring (slave_ip, slave_port, slave_state) group_right ()
        redis_connected_slave_offset_bytes{@EXPORTERS@, slave_state="online"}
      )
      / ignoring (slave_ip, slave_port, slave_state) group_left () rate(redis_master_repl_offset{@EXPORTERS@}[5m]) > 30
      or redis_master_link_up{@EXPORTERS@} == 0
    )
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A replica of a @KIND@ does not keep up with its primary.
    description: >-
      A replica in shard {{ $labels.shard }} of @NAME@ is over 30 seconds of writes behind, or has no link to its primary.
      See `@STATUS@`.

# A server that stays full refuses the exporter too, and then shows no count.
- alert: ValkeyConnectionsRefused
  expr: |
    count by (namespace, resource, cluster, shard, pod) (
      increase(redis_rejected_connections_total{@EXPORTERS@}[5m]) > 0 or @TURNED_AWAY@
    )
  for: 2m
  labels: {severity: warning}
  annotations:
    summary: A Valkey node refuses connections.
    description: >-
      Pod {{ $labels.pod }} of @NAME@ has reached maxclients.
      See `@STATUS@`.

- alert: ValkeyPersistenceFailing
  expr: |
    count by (namespace, resource, cluster, shard, pod) (
      redis_rdb_last_bgsave_status{@EXPORTERS@} == 0
      or redis_aof_last_write_status{@EXPORTERS@} == 0
      or redis_aof_last_bgrewrite_status{@EXPORTERS@} == 0
    )
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A Valkey node cannot save its data.
    description: >-
      The last snapshot, or the last write or rewrite of the AOF, failed in pod {{ $labels.pod }} of @NAME@.
      See `@STATUS@`.

# A server that hangs makes the scrape itself time out.
- alert: ValkeyExporterDown
  expr: |
    count by (namespace, resource, cluster, shard, pod) (
      (up{@EXPORTERS@} == 0 or redis_up{@EXPORTERS@} == 0) unless on (namespace, pod) @TURNED_AWAY@
    )
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: A Valkey node gives no metrics.
    description: >-
      The exporter in pod {{ $labels.pod }} of @NAME@ cannot be scraped, or cannot reach its server.
      See `@STATUS@`.
