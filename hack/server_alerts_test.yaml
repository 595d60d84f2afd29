# promtool's tests of the alerts on the exporters' series, in the manner of alerts_test.yaml.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: a shard near maxmemory alerts once, and through the loss of a pod
    interval: 1m
    input_series:
      - &leading
        series: valkey_operator_leader{job="home/one-valkey-tls-operator"}
        values: 1x120
      - series: redis_memory_used_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-0"}
        values: "89x9 95x7 stale"
      - series: redis_mem_not_counted_for_eviction_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-0"}
        values: "0x60"
      - series: redis_memory_max_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-0"}
        values: "100x60"
      - series: redis_instance_info{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-0", maxmemory_policy="noeviction"}
        values: "1x60"
      - series: redis_memory_used_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-1"}
        values: "89x9 95x50"
      - series: redis_mem_not_counted_for_eviction_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-1"}
        values: "0x60"
      - series: redis_memory_max_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-1"}
        values: "100x60"
      - series: redis_instance_info{job="home/one-valkey-tls-operator/valkey", namespace="shop", resource="Valkey", cluster="c", shard="0", pod="valkey-c-1", maxmemory_policy="noeviction"}
        values: "1x60"
    promql_expr_test:
      - eval_time: 14m
        expr: &firing count by (alertname, cluster, pod) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyMemoryNearLimit", cluster="c"}'}
      - eval_time: 19m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyMemoryNearLimit", cluster="c"}'}
    alert_rule_test:
      - eval_time: 16m
        alertname: ValkeyMemoryNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: Valkey, cluster: c, shard: "0"}
            exp_annotations:
              summary: A Valkey is near maxmemory, and can evict little or nothing.
              description: Shard 0 of Valkey shop/c uses 95% of maxmemory. At the limit it refuses writes. See `kubectl valkey status -n shop vk/c`.
              runbook_url: docs/troubleshooting.md#valkeymemorynearlimit

  - name: a full cache, no maxmemory and buffers that do not count are well, but not a volatile policy with little to evict
    interval: 1m
    input_series:
      - *leading
      - series: redis_memory_used_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="cache", shard="0", pod="valkey-cache-0-0"}
        values: "100x60"
      - series: redis_mem_not_counted_for_eviction_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="cache", shard="0", pod="valkey-cache-0-0"}
        values: "0x60"
      - series: redis_memory_max_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="cache", shard="0", pod="valkey-cache-0-0"}
        values: "100x60"
      - series: redis_instance_info{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="cache", shard="0", pod="valkey-cache-0-0", maxmemory_policy="allkeys-lru"}
        values: "1x60"
      - series: redis_memory_used_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="unlimited", shard="0", pod="valkey-unlimited-0-0"}
        values: "100x60"
      - series: redis_mem_not_counted_for_eviction_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="unlimited", shard="0", pod="valkey-unlimited-0-0"}
        values: "0x60"
      - series: redis_memory_max_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="unlimited", shard="0", pod="valkey-unlimited-0-0"}
        values: "0x60"
      - series: redis_instance_info{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="unlimited", shard="0", pod="valkey-unlimited-0-0", maxmemory_policy="noeviction"}
        values: "1x60"
      - series: redis_memory_used_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="syncing", shard="0", pod="valkey-syncing-0-0"}
        values: "120x60"
      - series: redis_mem_not_counted_for_eviction_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="syncing", shard="0", pod="valkey-syncing-0-0"}
        values: "40x60"
      - series: redis_memory_max_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="syncing", shard="0", pod="valkey-syncing-0-0"}
        values: "100x60"
      - series: redis_instance_info{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="syncing", shard="0", pod="valkey-syncing-0-0", maxmemory_policy="noeviction"}
        values: "1x60"
      - series: redis_memory_used_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="sessions", shard="0", pod="valkey-sessions-0-0"}
        values: "100x60"
      - series: redis_mem_not_counted_for_eviction_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="sessions", shard="0", pod="valkey-sessions-0-0"}
        values: "0x60"
      - series: redis_memory_max_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="sessions", shard="0", pod="valkey-sessions-0-0"}
        values: "100x60"
      - series: redis_instance_info{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="sessions", shard="0", pod="valkey-sessions-0-0", maxmemory_policy="volatile-lru"}
        values: "1x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="sessions", shard="0", pod="valkey-sessions-0-0", db="db0"}
        values: "100x60"
      - series: redis_db_keys_expiring{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="sessions", shard="0", pod="valkey-sessions-0-0", db="db0"}
        values: "50x60"
      - series: redis_memory_used_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0"}
        values: "100x60"
      - series: redis_mem_not_counted_for_eviction_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0"}
        values: "0x60"
      - series: redis_memory_max_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0"}
        values: "100x60"
      - series: redis_instance_info{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0", maxmemory_policy="volatile-lru"}
        values: "1x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0", db="db0"}
        values: "5x60"
      - series: redis_db_keys_expiring{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0", db="db0"}
        values: "5x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0", db="db1"}
        values: "95x60"
      - series: redis_db_keys_expiring{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="kept", shard="0", pod="valkey-kept-0-0", db="db1"}
        values: "0x60"
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyMemoryNearLimit", cluster="kept"}'}

  - name: a cache may evict, but not more in an hour than all its databases hold
    interval: 1m
    input_series:
      - *leading
      - series: redis_evicted_keys_total{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="fast", shard="0", pod="valkey-fast-0-0"}
        values: "0+120x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="fast", shard="0", pod="valkey-fast-0-0", db="db0"}
        values: "6000x60"
      - series: redis_evicted_keys_total{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="fast", shard="0", pod="valkey-fast-0-1"}
        values: "0x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="fast", shard="0", pod="valkey-fast-0-1", db="db0"}
        values: "6000x60"
      - series: redis_evicted_keys_total{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="slow", shard="0", pod="valkey-slow-0-0"}
        values: "0+120x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="slow", shard="0", pod="valkey-slow-0-0", db="db0"}
        values: "4000x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="slow", shard="0", pod="valkey-slow-0-0", db="db1"}
        values: "4000x60"
      - series: redis_evicted_keys_total{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="once", shard="0", pod="valkey-once-0-0"}
        values: "0x5 90000x55"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="once", shard="0", pod="valkey-once-0-0", db="db0"}
        values: "6000x60"
      - series: redis_evicted_keys_total{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="empty", shard="0", pod="valkey-empty-0-0"}
        values: "0x60"
      - series: redis_db_keys{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="empty", shard="0", pod="valkey-empty-0-0", db="db0"}
        values: "0x60"
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 22m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyEvictingFast", cluster="fast"}'}
    alert_rule_test:
      - eval_time: 22m
        alertname: ValkeyEvictingFast
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, cluster: fast, shard: "0"}
            exp_annotations:
              summary: A Valkey cluster evicts more keys in an hour than it holds.
              description: Shard 0 of shop/fast evicts 2 keys a second. See `kubectl valkey status -n shop fast`.
              runbook_url: docs/troubleshooting.md#valkeyevictingfast

  - name: a replica that is a minute behind, or has no link, lags
    interval: 1m
    input_series:
      - *leading
      - series: redis_master_repl_offset{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="behind", shard="0", pod="valkey-behind-0-0"}
        values: "6000+6000x60"
      - series: redis_connected_slave_offset_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="behind", shard="0", pod="valkey-behind-0-0", slave_ip="10.0.0.1", slave_port="6379", slave_state="online"}
        values: "6000+6000x60"
      - series: redis_connected_slave_offset_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="behind", shard="0", pod="valkey-behind-0-0", slave_ip="10.0.0.2", slave_port="6379", slave_state="online"}
        values: "0+6000x60"
      - series: redis_master_link_up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="unlinked", shard="0", pod="valkey-unlinked-0-1", master_host="a"}
        values: "0x60"
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyReplicationLagging", cluster="behind"}'}
          - {value: 1, labels: '{alertname="ValkeyReplicationLagging", cluster="unlinked"}'}

  - name: one that is seconds behind a busy primary, an idle one, a backup and a sync do not
    interval: 1m
    input_series:
      - *leading
      - series: redis_master_repl_offset{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="busy", shard="0", pod="valkey-busy-0-0"}
        values: "1e9+6e8x60"
      - series: redis_connected_slave_offset_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="busy", shard="0", pod="valkey-busy-0-0", slave_ip="10.0.0.1", slave_port="6379", slave_state="online"}
        values: "9e8+6e8x60"
      - series: redis_master_repl_offset{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="idle", shard="0", pod="valkey-idle-0-0"}
        values: "500x60"
      - series: redis_connected_slave_offset_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="idle", shard="0", pod="valkey-idle-0-0", slave_ip="10.0.0.1", slave_port="6379", slave_state="online"}
        values: "500x60"
      - series: redis_master_repl_offset{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="backup", shard="0", pod="valkey-backup-0-0"}
        values: "6000+6000x60"
      - series: redis_connected_slave_offset_bytes{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="backup", shard="0", pod="valkey-backup-0-0", slave_ip="10.0.0.1", slave_port="6379", slave_state="send_bulk"}
        values: "0x60"
      - series: redis_master_link_up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="syncing", shard="0", pod="valkey-syncing-0-1", master_host="a"}
        values: "1x9 0x8 1x40"
    promql_expr_test:
      - {eval_time: 18m, expr: *firing, exp_samples: []}
      - {eval_time: 30m, expr: *firing, exp_samples: []}

  - name: refusals alert for five minutes, and those of long ago do not
    interval: 1m
    input_series:
      - *leading
      - series: redis_rejected_connections_total{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-0"}
        values: "7x9 8x50"
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyConnectionsRefused", cluster="c", pod="valkey-c-0-0"}'}
      - {eval_time: 16m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 12m
        alertname: ValkeyConnectionsRefused
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, cluster: c, shard: "0", pod: valkey-c-0-0}
            exp_annotations:
              summary: A Valkey node refuses connections.
              description: Pod valkey-c-0-0 of shop/c has reached maxclients. See `kubectl valkey status -n shop c`.
              runbook_url: docs/troubleshooting.md#valkeyconnectionsrefused

  - name: a server that refuses its exporter, with either error, is full and not down
    interval: 1m
    input_series:
      - *leading
      - series: redis_up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-0"}
        values: "0x11"
      - series: redis_exporter_last_scrape_error{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-0", err="ERR max number of clients reached"}
        values: "1 stale 1 stale 1 stale 1 stale 1 stale 1 stale"
      - series: 'redis_exporter_last_scrape_error{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-0", err="write unix @->/run/valkey/valkey.sock: write: broken pipe"}'
        values: "_ 1 stale 1 stale 1 stale 1 stale 1 stale 1 stale"
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyConnectionsRefused", cluster="c", pod="valkey-c-0-0"}'}

  - name: each way to fail to save alerts, unless the next try succeeds
    interval: 1m
    input_series:
      - *leading
      - series: redis_rdb_last_bgsave_status{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-0"}
        values: "0x60"
      - series: redis_aof_last_write_status{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-1"}
        values: "0x60"
      - series: redis_aof_last_bgrewrite_status{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-2"}
        values: "0x60"
      - series: redis_rdb_last_bgsave_status{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-3"}
        values: "1x2 0x3 1x50"
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyPersistenceFailing", cluster="c", pod="valkey-c-0-0"}'}
          - {value: 1, labels: '{alertname="ValkeyPersistenceFailing", cluster="c", pod="valkey-c-0-1"}'}
          - {value: 1, labels: '{alertname="ValkeyPersistenceFailing", cluster="c", pod="valkey-c-0-2"}'}

  - name: an exporter that is not scraped or not let in alerts, and a restart does not
    interval: 1m
    input_series:
      - *leading
      - series: up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-0"}
        values: "0x60"
      - series: up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-1"}
        values: "1x60"
      - series: redis_up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-1"}
        values: "0x60"
      - series: redis_exporter_last_scrape_error{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-1", err="WRONGPASS invalid username-password pair or user is disabled."}
        values: "1x60"
      - series: redis_up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-2"}
        values: "1x2 0x3 1x50"
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyExporterDown", cluster="c", pod="valkey-c-0-0"}'}
          - {value: 1, labels: '{alertname="ValkeyExporterDown", cluster="c", pod="valkey-c-0-1"}'}

  - name: other exporters, and another release's, count for nothing
    interval: 1m
    input_series:
      - *leading
      - series: redis_memory_used_bytes{job="redis", namespace="shop", cluster="theirs", shard="0", pod="valkey-theirs-0-0"}
        values: "95x60"
      - series: redis_mem_not_counted_for_eviction_bytes{job="redis", namespace="shop", cluster="theirs", shard="0", pod="valkey-theirs-0-0"}
        values: "0x60"
      - series: redis_memory_max_bytes{job="redis", namespace="shop", cluster="theirs", shard="0", pod="valkey-theirs-0-0"}
        values: "100x60"
      - series: redis_instance_info{job="redis", namespace="shop", cluster="theirs", shard="0", pod="valkey-theirs-0-0", maxmemory_policy="noeviction"}
        values: "1x60"
      - series: redis_up{job="redis", namespace="shop", cluster="theirs", shard="0", pod="valkey-theirs-0-0"}
        values: "0x60"
      - series: up{job="away/two/valkey", namespace="shop", cluster="c", shard="0", pod="valkey-c-0-0"}
        values: "0x60"
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
