# promtool's tests of a release with a clusterSelector, whose PodMonitor also finds the pods of other releases.
rule_files: [selector-rules.yaml]
evaluation_interval: 1m

tests:
  - name: only what the release manages alerts, and still does while no operator leads
    interval: 1m
    input_series:
      - series: valkey_operator_hibernated{job="home/one-valkey-tls-operator", namespace="shop", cluster="ours"}
        values: 0x9 stale
      - series: valkey_operator_hibernated{job="away/two", namespace="shop", cluster="theirs"}
        values: 0x60
      - series: redis_up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="ours", pod="valkey-ours-0-0"}
        values: 0x60
      - series: redis_up{job="home/one-valkey-tls-operator/valkey", namespace="shop", cluster="theirs", pod="valkey-theirs-0-0"}
        values: 0x60
    promql_expr_test:
      - eval_time: 40m
        expr: count by (cluster) (ALERTS{alertstate="firing", alertname="ValkeyExporterDown"})
        exp_samples:
          - {value: 1, labels: '{cluster="ours"}'}
