# promtool's tests, run by hack/check-alerts. Time starts at 0, with one sample a minute.
# Each check lists all that fires, so it also shows that the other alerts stay quiet.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  # A cluster with no kind="served" and no kind="node" is one whose nodes do not answer.
  - name: an hour-long certificate alerts in its last six minutes
    interval: 1m
    input_series:
      - &leading
        series: valkey_operator_leader{job="home/one-valkey-tls-operator"}
        values: 1x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: 3600x120
    promql_expr_test:
      - eval_time: 53m
        expr: &firing count by (alertname, severity, cluster, pod) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 56m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}
    alert_rule_test:
      - eval_time: 56m
        alertname: ValkeyCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, cluster: c}
            exp_annotations:
              summary: A Valkey cluster's certificate is about to expire, or has.
              description: The certificate of shop/c expires in 4m 0s. See `kubectl valkey status -n shop c`.
              runbook_url: docs/troubleshooting.md#valkeycertificateexpiring
      - eval_time: 70m
        alertname: ValkeyCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, cluster: c}
            exp_annotations:
              summary: A Valkey cluster's certificate is about to expire, or has.
              description: The certificate of shop/c has expired. See `kubectl valkey status -n shop c`.
              runbook_url: docs/troubleshooting.md#valkeycertificateexpiring

  - name: a year-long certificate alerts in its last week
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="eight-days"}
        values: "-30844800x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="eight-days", kind="chain"}
        values: 691200x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="six-days"}
        values: "-31017600x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="six-days", kind="chain"}
        values: 518400x120
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="six-days"}'}

  - name: a renewal planned for the last hour gets half of it
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "-7776000x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: 5400x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: 1800x120
    promql_expr_test:
      - {eval_time: 39m, expr: *firing, exp_samples: []}
      - eval_time: 59m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyRenewalOverdue", severity="warning", cluster="c"}'}
      - eval_time: 62m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyRenewalOverdue", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}

  - name: a CA that ends before the renewal is due alerts
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "-315360000x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: 86400x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: 2592000x120
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}

  - name: a node left on an old certificate alerts, and a retiring root does not
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="node"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="node", kind="chain"}
        values: 7776000x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="node"}
        values: 5184000x120
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="node", kind="node", pod="valkey-node-0-0"}
        values: 3600x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="root"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="root", kind="chain"}
        values: 7776000x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="root"}
        values: 5184000x120
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="root", kind="root", fingerprint="0a"}
        values: 3600x120
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="node"}'}

  - name: a paused rollout alerts by the two hours that nodes serve, not by the 90 days that wait
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="served"}
        values: 7200x120
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="node", pod="valkey-c-0-0"}
        values: 7200x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: 7776000x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: 5184000x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Progressing", reason="Paused"}
        values: 1x120
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 107m, expr: *firing, exp_samples: []}
      - eval_time: 110m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}
    alert_rule_test:
      - eval_time: 110m
        alertname: ValkeyCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, cluster: c}
            exp_annotations:
              summary: A Valkey cluster's certificate is about to expire, or has.
              description: The certificate of shop/c expires in 10m 0s. See `kubectl valkey status -n shop c`.
              runbook_url: docs/troubleshooting.md#valkeycertificateexpiring

  - name: a short certificate that waits neither hides the served one nor alerts for it
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="last-week"}
        values: "-7516800x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="last-week", kind="served"}
        values: 259200x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="last-week"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="last-week", kind="chain"}
        values: 7200x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="last-week"}
        values: 4800x120
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="fresh"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="fresh", kind="served"}
        values: 7776000x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="fresh"}
        values: "-7000x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="fresh", kind="chain"}
        values: 200x120
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="last-week"}'}

  - name: a short certificate that is served alerts until its successor is
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x59 3400x60"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="served"}
        values: 3600x59 7000x60
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x57 3400x62"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: 3600x57 7000x62
    promql_expr_test:
      - {eval_time: 53m, expr: *firing, exp_samples: []}
      - eval_time: 56m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}
      - eval_time: 59m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}
      - {eval_time: 61m, expr: *firing, exp_samples: []}

  - name: a late renewal keeps half its margin while it is rolled out
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="rolled"}
        values: "-7776000x44 1800x75"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="rolled", kind="served"}
        values: 5400x44 7777800x75
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="rolled"}
        values: "-7776000x30 1800x89"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="rolled", kind="chain"}
        values: 5400x30 7777800x89
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="rolled"}
        values: 1800x30 7774200x89
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="held"}
        values: "-7776000x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="held", kind="served"}
        values: 5400x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="held"}
        values: "-7776000x30 1800x89"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="held", kind="chain"}
        values: 5400x30 7777800x89
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="held"}
        values: 1800x30 7774200x89
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 40m, expr: *firing, exp_samples: []}
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - eval_time: 62m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="held"}'}

  - name: an alert goes on when no node answers any more
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x56 stale"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="served"}
        values: 3600x56 stale
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: 3600x120
    promql_expr_test:
      - eval_time: 56m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}
      - eval_time: 57m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}
      - eval_time: 70m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}

  - name: a certificate that nothing will renew warns first
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="TLSReady", reason="ExpiringSoon"}
        values: 1x120
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="warning", cluster="c"}'}

  - name: a late renewal is one alert, and a slow one is none
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="late"}
        values: 600x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="late", type="TLSReady", reason="RenewalOverdue"}
        values: _x11 0x100
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="slow"}
        values: 600x15 86400x100
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - eval_time: 22m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyRenewalOverdue", severity="warning", cluster="late"}'}

  - name: a user's certificate alerts in the last tenth of its life, unless it was renewed
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_user_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", resource="Valkey", user="app"}
        values: "0x120"
      - series: valkey_operator_user_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", resource="Valkey", user="app"}
        values: 3600x120
      - series: valkey_operator_user_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", resource="Valkey", user="renewed"}
        values: "0x39 2400x39 4800x40"
      - series: valkey_operator_user_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", resource="Valkey", user="renewed"}
        values: 3600x39 6000x39 8400x40
    promql_expr_test:
      - {eval_time: 53m, expr: *firing, exp_samples: []}
      - eval_time: 56m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyUserCertificateExpiring", severity="critical", cluster="c"}'}
    alert_rule_test:
      - eval_time: 56m
        alertname: ValkeyUserCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, resource: Valkey, cluster: c, user: app}
            exp_annotations:
              summary: The certificate of a Valkey's user is about to expire, or has.
              description: The certificate of user app of Valkey shop/c expires in 4m 0s. See `kubectl valkey status -n shop vk/c`.
              runbook_url: docs/troubleshooting.md#valkeyusercertificateexpiring
      - eval_time: 70m
        alertname: ValkeyUserCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, resource: Valkey, cluster: c, user: app}
            exp_annotations:
              summary: The certificate of a Valkey's user is about to expire, or has.
              description: The certificate of user app of Valkey shop/c has expired. See `kubectl valkey status -n shop vk/c`.
              runbook_url: docs/troubleshooting.md#valkeyusercertificateexpiring

  - name: a user's year-long certificate alerts in its last week, or in half of a shorter renewBefore
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_user_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="eight-days", user="app"}
        values: "-30844800x120"
      - series: valkey_operator_user_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="eight-days", user="app"}
        values: 691200x120
      - series: valkey_operator_user_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="six-days", user="app"}
        values: "-31017600x120"
      - series: valkey_operator_user_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="six-days", user="app"}
        values: 518400x120
      - series: valkey_operator_user_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="late", user="app"}
        values: "-7776000x120"
      - series: valkey_operator_user_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="late", user="app"}
        values: 5400x120
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="late", kind="chain"}
        values: 7776000x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="late"}
        values: 7772400x120
    promql_expr_test:
      - eval_time: 59m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyUserCertificateExpiring", severity="critical", cluster="six-days"}'}
      - eval_time: 62m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyUserCertificateExpiring", severity="critical", cluster="six-days"}'}
          - {value: 1, labels: '{alertname="ValkeyUserCertificateExpiring", severity="critical", cluster="late"}'}

  - name: a slow issuer alerts only once the operator calls it late
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="renewal"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="renewal", type="TLSReady", reason="CertificateValid"}
        values: 1x59 stale
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="renewal", type="TLSReady", reason="RenewalOverdue"}
        values: _x60 0x60
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="renewal", type="Progressing", reason="Issuing"}
        values: 1x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="first", type="TLSReady", reason="Issuing"}
        values: 0x10 stale
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="first", type="TLSReady", reason="CertificateValid"}
        values: _x11 1x100
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="user", type="Progressing", reason="ClientCertificatePending"}
        values: 1x59 stale
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - eval_time: 71m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyRenewalOverdue", severity="warning", cluster="renewal"}'}

  - name: a late peer certificate alerts while the server's is not due
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: 86400x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="TLSReady", reason="RenewalOverdue"}
        values: "0x120"
    alert_rule_test:
      - eval_time: 11m
        alertname: ValkeyRenewalOverdue
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, cluster: c}
            exp_annotations:
              summary: cert-manager has not renewed a Valkey cluster's certificate.
              description: The certificate of shop/c for its peers is overdue for renewal. See `kubectl valkey status -n shop c`.
              runbook_url: docs/troubleshooting.md#valkeyrenewaloverdue

  - name: an approval is awaited in silence until the served certificate has a week left
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Progressing", reason="AwaitingClients"}
        values: 1x120
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", pod="valkey-c-0-0"}
        values: 1x120
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "-7167600x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="served"}
        values: 608400x120
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: 7776000x120
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: 5184000x120
    promql_expr_test:
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - eval_time: 63m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}

  - name: TLS stays not ready through a change of reason and of leader
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="TLSReady", reason="SecretMissing", instance="a"}
        values: 0x5 stale
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="TLSReady", reason="KeyMismatch", instance="b"}
        values: _x6 0x100
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="new", type="TLSReady", reason="Issuing"}
        values: 0x2 stale
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="new", type="TLSReady", reason="CertificateValid"}
        values: _x3 1x100
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyTLSNotReady", severity="warning", cluster="c"}'}

  - name: a rotation that stops is stuck, and later its nodes are stale
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Progressing", reason="AwaitingShard"}
        values: 1x120
      - series: valkey_operator_nodes_out_of_date{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: 6x4 5x110
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", pod="valkey-c-0-0"}
        values: 1x120
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", pod="valkey-c-0-1"}
        values: 0x120
    promql_expr_test:
      - {eval_time: 33m, expr: *firing, exp_samples: []}
      - eval_time: 36m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyRotationStuck", severity="warning", cluster="c"}'}
      - eval_time: 51m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyRotationStuck", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyStaleCertificate", severity="warning", cluster="c", pod="valkey-c-0-0"}'}

  - name: a rotation that is slow or held on purpose is neither
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="slow", type="Progressing", reason="AwaitingShard"}
        values: 1x120
      - series: valkey_operator_nodes_out_of_date{job="home/one-valkey-tls-operator", namespace="shop", cluster="slow"}
        values: 8x9 7x9 6x9 5x9 4x9 3x9 2x9
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="slow", pod="valkey-slow-0-0"}
        values: 1x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="paused", type="Progressing", reason="Paused"}
        values: 1x120
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="paused", pod="valkey-paused-0-0"}
        values: 1x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="nightly", type="Progressing", reason="OutsideWindow"}
        values: 1x120
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="nightly", pod="valkey-nightly-0-0"}
        values: 1x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="new-ca", type="Progressing", reason="AwaitingClients"}
        values: 1x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="settled", type="Progressing", reason="Settled"}
        values: 0x120
    promql_expr_test:
      - {eval_time: 16m, expr: *firing, exp_samples: []}
      - {eval_time: 65m, expr: *firing, exp_samples: []}

  - name: a resource in the queue is neither, and its expiry is still watched
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Progressing", reason="Queued"}
        values: 1x120
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", pod="valkey-c-0-0"}
        values: 1x120
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="served"}
        values: 7200x120
    promql_expr_test:
      - {eval_time: 65m, expr: *firing, exp_samples: []}
      - eval_time: 112m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}

  - name: a fleet that stays held alerts, and neither a change freeze nor another release's does
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_fleet_held{job="home/one-valkey-tls-operator", instance="a"}
        values: 0x9 1x2 stale
      - series: valkey_operator_fleet_held{job="home/one-valkey-tls-operator", instance="b"}
        values: _x13 1x6 0x20
      - series: valkey_operator_fleet_paused{job="home/one-valkey-tls-operator"}
        values: 1x120
      - series: valkey_operator_fleet_held{job="away/two"}
        values: 1x120
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - {eval_time: 21m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 16m
        alertname: ValkeyFleetHeld
        exp_alerts:
          - exp_labels: {severity: warning, namespace: home}
            exp_annotations:
              summary: Restarts for certificates are held, since several resources in a row got stuck.
              description: >-
                The operator in namespace home gives no further resource its turn until one whose `status.fleet.turn` is Stuck
                recovers, is deleted or is paused.
              runbook_url: docs/troubleshooting.md#valkeyfleetheld

  - name: unserved slots page at once, and other faults warn when they last
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="down", type="Ready", reason="SlotsUnserved"}
        values: 0x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="failing", type="Degraded", reason="PodFailing"}
        values: 1x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="brief", type="Degraded", reason="NodeUnavailable"}
        values: 1x4 stale
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="new", type="Ready", reason="Forming"}
        values: 0x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="well", type="Degraded", reason="Healthy"}
        values: 0x120
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="critical", cluster="down"}'}
      - eval_time: 11m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="critical", cluster="down"}'}
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="warning", cluster="failing"}'}

  - name: a cluster that lets no client in pages, also through a change of reason
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="empty", type="Ready", reason="NoEndpoints"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="full", type="Ready", reason="ClientsRefused"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="both", type="Ready", reason="NoEndpoints"}
        values: "0x1 stale"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="both", type="Ready", reason="ClientsRefused"}
        values: _x2 0x100
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="brief", type="Ready", reason="ClientsRefused"}
        values: "0x1 stale"
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="critical", cluster="empty"}'}
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="critical", cluster="full"}'}
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="critical", cluster="both"}'}

  - name: a warning in status is no alert
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="ValkeyVulnerable"}
        values: 1x120
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="NoLoginNeeded"}
        values: 1x120
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="SharedIssuerAdmitsClients"}
        values: 1x120
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="IssuerCheckUnanswered"}
        values: 1x120
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="InjectionRefused"}
        values: 1x120
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="InjectionFailed"}
        values: 1x120
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="PasswordRequestRefused"}
        values: 1x120
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Degraded", reason="Healthy"}
        values: "0x120"
    promql_expr_test:
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: lost data pages until it is acknowledged
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Degraded", reason="DataLost"}
        values: _x5 1x20 stale
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyDataLost", severity="critical", cluster="c"}'}
      - eval_time: 24m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyDataLost", severity="critical", cluster="c"}'}
      - {eval_time: 27m, expr: *firing, exp_samples: []}

  - name: each kind pages in its own words when a shard is not served
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="one", type="Ready", reason="NoPrimary"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="pool", type="Ready", reason="NoPrimary"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Ready", reason="SlotsUnserved"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="failed-over", type="Ready", reason="NoPrimary"}
        values: "0x1 stale"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="new", type="Ready", reason="Forming"}
        values: "0x120"
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 3m
        alertname: ValkeyDegraded
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, resource: Valkey, cluster: one}
            exp_annotations:
              summary: A Valkey lacks a primary, or lets no new client in.
              description: Clients of Valkey shop/one get errors. See `kubectl valkey status -n shop vk/one`.
              runbook_url: docs/troubleshooting.md#valkeydegraded
          - exp_labels: {severity: critical, namespace: shop, resource: ValkeyPool, cluster: pool}
            exp_annotations:
              summary: A ValkeyPool lacks a primary, or lets no new client in.
              description: Clients of ValkeyPool shop/pool get errors. See `kubectl valkey status -n shop vkp/pool`.
              runbook_url: docs/troubleshooting.md#valkeydegraded
          - exp_labels: {severity: critical, namespace: shop, cluster: c}
            exp_annotations:
              summary: A Valkey cluster does not serve all its slots, or lets no new client in.
              description: Clients of shop/c get errors. See `kubectl valkey status -n shop c`.
              runbook_url: docs/troubleshooting.md#valkeydegraded

  - name: every fault of a Valkey or a ValkeyPool names its kind
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="soon", type="TLSReady", reason="ExpiringSoon"}
        values: "1x120"
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="late"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="missing", type="TLSReady", reason="SecretMissing"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="full", type="Degraded", reason="ScaleInRefused"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="lost", type="Degraded", reason="DataLost"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="lost", type="Degraded", reason="DataLost"}
        values: "1x120"
    alert_rule_test:
      - eval_time: 16m
        alertname: ValkeyCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: Valkey, cluster: soon}
            exp_annotations:
              summary: A Valkey's certificate or CA needs renewing.
              description: A certificate of Valkey shop/soon is near its end, and the operator cannot renew it. See `kubectl valkey status -n shop vk/soon`.
              runbook_url: docs/troubleshooting.md#valkeycertificateexpiring
      - eval_time: 16m
        alertname: ValkeyRenewalOverdue
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: ValkeyPool, cluster: late}
            exp_annotations:
              summary: cert-manager has not renewed a ValkeyPool's certificate.
              description: The certificate of ValkeyPool shop/late was due for renewal 16m 0s ago. See `kubectl valkey status -n shop vkp/late`.
              runbook_url: docs/troubleshooting.md#valkeyrenewaloverdue
      - eval_time: 16m
        alertname: ValkeyTLSNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: Valkey, cluster: missing}
            exp_annotations:
              summary: A Valkey's TLS material is missing or was refused.
              description: Valkey shop/missing has no usable new certificate. Its nodes keep the last good one, if any. See `kubectl valkey status -n shop vk/missing`.
              runbook_url: docs/troubleshooting.md#valkeytlsnotready
      - eval_time: 16m
        alertname: ValkeyDegraded
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: ValkeyPool, cluster: full}
            exp_annotations:
              summary: A ValkeyPool has a fault that the operator cannot mend.
              description: ValkeyPool shop/full is degraded. See `kubectl valkey status -n shop vkp/full`.
              runbook_url: docs/troubleshooting.md#valkeydegraded
      - eval_time: 16m
        alertname: ValkeyDataLost
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, resource: Valkey, cluster: lost}
            exp_annotations:
              summary: A Valkey has lost data.
              description: Every copy of a shard of Valkey shop/lost was gone, and the shard is served again, empty. See `kubectl valkey status -n shop vk/lost`.
              runbook_url: docs/troubleshooting.md#valkeydatalost
          - exp_labels: {severity: critical, namespace: shop, cluster: lost}
            exp_annotations:
              summary: A Valkey cluster has lost data.
              description: Every copy of a shard of shop/lost was gone, and its slots are served again, empty. See `kubectl valkey status -n shop lost`.
              runbook_url: docs/troubleshooting.md#valkeydatalost

  - name: a certificate is not judged by that of another kind with the same name
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_served_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="c", kind="served"}
        values: "3600x120"
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x120"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: "7776000x120"
    promql_expr_test:
      - {eval_time: 53m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 56m
        alertname: ValkeyCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, resource: Valkey, cluster: c}
            exp_annotations:
              summary: A Valkey's certificate is about to expire, or has.
              description: The certificate of Valkey shop/c expires in 4m 0s. See `kubectl valkey status -n shop vk/c`.
              runbook_url: docs/troubleshooting.md#valkeycertificateexpiring

  - name: a stuck rotation is not excused by the pause or the progress of another kind with the same name
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="c", type="Progressing", reason="AwaitingShard"}
        values: "1x120"
      - series: valkey_operator_nodes_out_of_date{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="c"}
        values: "1x120"
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="c", pod="valkey-c-0-0"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Progressing", reason="Paused"}
        values: "1x120"
      - series: valkey_operator_nodes_out_of_date{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="c"}
        values: "100-1x90"
    alert_rule_test:
      - eval_time: 31m
        alertname: ValkeyRotationStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: ValkeyPool, cluster: c}
            exp_annotations:
              summary: A rotation or restart of a ValkeyPool makes no progress.
              description: ValkeyPool shop/c has finished no node for at least 15 minutes. See `kubectl valkey status -n shop vkp/c`.
              runbook_url: docs/troubleshooting.md#valkeyrotationstuck
      - eval_time: 31m
        alertname: ValkeyStaleCertificate
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: ValkeyPool, cluster: c, pod: valkey-c-0-0}
            exp_annotations:
              summary: A Valkey node serves another certificate than the current one.
              description: Pod valkey-c-0-0 of ValkeyPool shop/c has not taken up the current certificate. See `kubectl valkey status -n shop vkp/c`.
              runbook_url: docs/troubleshooting.md#valkeystalecertificate

  - name: a Valkey or a ValkeyPool that is slow or held on purpose is not stuck
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="slow", type="Progressing", reason="AwaitingShard"}
        values: "1x120"
      - series: valkey_operator_nodes_out_of_date{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="slow"}
        values: "8x9 7x9 6x9 5x9 4x9 3x9 2x9"
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", resource="ValkeyPool", cluster="slow", pod="valkey-slow-0-0"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="paused", type="Progressing", reason="Paused"}
        values: "1x120"
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="paused", pod="valkey-paused-0"}
        values: "1x120"
    promql_expr_test:
      - {eval_time: 65m, expr: *firing, exp_samples: []}

  - name: a backup that is an hour overdue alerts until one completes
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_backup_due_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="c"}
        values: "600x89 87000x30"
      - series: valkey_operator_hibernated{job="home/one-valkey-tls-operator", namespace="shop", resource="Valkey", cluster="c"}
        values: "0x120"
      # This one takes 50 minutes.
      - series: valkey_operator_backup_due_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="slow"}
        values: "600x59 87000x60"
    promql_expr_test:
      - {eval_time: 69m, expr: *firing, exp_samples: []}
      - eval_time: 72m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyBackupOverdue", severity="warning", cluster="c"}'}
      - {eval_time: 91m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 72m
        alertname: ValkeyBackupOverdue
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, resource: Valkey, cluster: c}
            exp_annotations:
              summary: A Valkey's last good backup is older than its schedule allows.
              description: A backup of Valkey shop/c was due 1h 2m 0s ago, and none has completed since. See `kubectl valkey status -n shop vk/c`.
              runbook_url: docs/troubleshooting.md#valkeybackupoverdue

  - name: a failed backup alerts while it is the latest, and other warnings never do
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="BackupFailed"}
        values: "1x19 stale"
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="other", reason="DeletionUnprotected"}
        values: "1x120"
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyBackupFailed", severity="warning", cluster="c"}'}
      - {eval_time: 21m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 6m
        alertname: ValkeyBackupFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, cluster: c}
            exp_annotations:
              summary: A Valkey cluster's latest backup has failed.
              description: The latest backup of shop/c has failed. Earlier ones are untouched. See `kubectl valkey status -n shop c`.
              runbook_url: docs/troubleshooting.md#valkeybackupfailed

  # No resource has all of these at once. They are what each rule waits on.
  - name: a hibernated resource raises nothing until it wakes
    interval: 1m
    input_series:
      - series: valkey_operator_leader{job="home/one-valkey-tls-operator"}
        values: 1x140
      - series: valkey_operator_hibernated{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "1x69 0x70"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="TLSReady", reason="ExpiringSoon"}
        values: "0x140"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="TLSReady", reason="RenewalOverdue"}
        values: "0x140"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Progressing", reason="AddingTrust"}
        values: "1x140"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Degraded", reason="InvalidSpec"}
        values: "1x140"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Degraded", reason="DataLost"}
        values: "1x140"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Ready", reason="NoEndpoints"}
        values: "0x140"
      - series: valkey_operator_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "-3600x140"
      - series: valkey_operator_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", kind="chain"}
        values: "0x140"
      - series: valkey_operator_certificate_renewal_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "-1200x140"
      - series: valkey_operator_user_certificate_start_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", user="app"}
        values: "-3600x140"
      - series: valkey_operator_user_certificate_expiry_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", user="app"}
        values: "0x140"
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", pod="valkey-c-0-0"}
        values: "1x140"
      - series: valkey_operator_backup_due_timestamp_seconds{job="home/one-valkey-tls-operator", namespace="shop", cluster="c"}
        values: "0x140"
      - series: valkey_operator_warning{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", reason="BackupFailed"}
        values: "1x140"
    promql_expr_test:
      - {eval_time: 69m, expr: *firing, exp_samples: []}
      - eval_time: 135m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyCertificateExpiring", severity="critical", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyUserCertificateExpiring", severity="critical", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyRenewalOverdue", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyTLSNotReady", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyRotationStuck", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="critical", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyDataLost", severity="critical", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyBackupOverdue", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyBackupFailed", severity="warning", cluster="c"}'}
          - {value: 1, labels: '{alertname="ValkeyStaleCertificate", severity="warning", cluster="c", pod="valkey-c-0-0"}'}

  - name: a long restore, wake or backup raises nothing, and a failed restore does
    interval: 1m
    input_series:
      - *leading
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="restoring", type="Ready", reason="Restoring"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="restoring", type="Progressing", reason="Restoring"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="waking", type="Ready", reason="Waking"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="waking", type="Progressing", reason="Waking"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="stopping", type="Progressing", reason="Hibernating"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="saving", type="Progressing", reason="AwaitingJob"}
        values: "1x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Ready", reason="RestoreFailed"}
        values: "0x120"
      - series: valkey_operator_condition{job="home/one-valkey-tls-operator", namespace="shop", cluster="c", type="Degraded", reason="RestoreFailed"}
        values: "1x120"
      - series: valkey_operator_node_certificate_stale{job="home/one-valkey-tls-operator", namespace="shop", cluster="saving", pod="valkey-saving-0-0"}
        values: "1x120"
    promql_expr_test:
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyDegraded", severity="warning", cluster="c"}'}

  - name: a takeover is no outage, and a standby alone is
    interval: 1m
    input_series:
      - series: valkey_operator_leader{job="home/one-valkey-tls-operator", instance="a"}
        values: 1x19 stale
      - series: valkey_operator_leader{job="home/one-valkey-tls-operator", instance="b"}
        values: 0x20 1x19 0x60
    promql_expr_test:
      - {eval_time: 8m, expr: *firing, exp_samples: []}
      - {eval_time: 28m, expr: *firing, exp_samples: []}
      - {eval_time: 46m, expr: *firing, exp_samples: []}
      - eval_time: 51m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyOperatorDown", severity="critical"}'}

  - name: an operator that leads only between crashes is down
    interval: 1m
    input_series:
      - series: valkey_operator_leader{job="home/one-valkey-tls-operator", instance="a"}
        values: 1x9 stale _x2 1 stale _x2 1 stale _x2 1 stale _x2 1 stale _x2 1 stale _x2 1 stale _x2 1 stale _x2 1
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyOperatorDown", severity="critical"}'}

  - name: another release's series count for nothing
    interval: 1m
    input_series:
      - series: valkey_operator_leader{job="away/two"}
        values: 1x120
      - series: valkey_operator_condition{job="away/two", namespace="shop", cluster="c", type="Degraded", reason="DataLost"}
        values: 1x120
    promql_expr_test:
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {value: 1, labels: '{alertname="ValkeyOperatorDown", severity="critical"}'}
