//! Names the series that each owner has. They are made from its last status, and go when it does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

use super::{Metrics, Record};
use crate::api::{BackupStatus, SentinelStatus, ServedStatus, UserCertificateStatus};
use crate::io::kube::lock;
use crate::model::kind::Kind;
use crate::model::owner::OwnerKey;
use crate::model::reason::Reason;

const FINGERPRINT_DIGITS: usize = 16;

/// Labels beside `namespace` and `cluster`, and a value.
type Samples = Vec<(Vec<(&'static str, String)>, i64)>;

struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    samples: fn(&Record) -> Samples,
}

const fn gauge(name: &'static str, help: &'static str, samples: fn(&Record) -> Samples) -> Family {
    Family {
        name,
        help,
        kind: MetricType::Gauge,
        samples,
    }
}

const fn counter(name: &'static str, help: &'static str, samples: fn(&Record) -> Samples) -> Family {
    Family {
        name,
        help,
        kind: MetricType::Counter,
        samples,
    }
}

const FAMILIES: [Family; 24] = [
    gauge(
        "fleet_turn",
        "1 for its turn among the resources that restart for a certificate, if it has one.",
        fleet_turn,
    ),
    gauge(
        "fleet_queue_position",
        "Its position in the fleet's queue, while it waits.",
        queue_position,
    ),
    gauge(
        "backup_last_success_timestamp_seconds",
        "When the last good backup completed.",
        |record| time_of_backups(record, |status| status.last_completed_at),
    ),
    gauge(
        "backup_last_failure_timestamp_seconds",
        "When a backup last failed.",
        |record| time_of_backups(record, |status| status.last_failed_at),
    ),
    gauge(
        "backup_due_timestamp_seconds",
        "The first time of the schedule since the last good backup.",
        |record| time_of_backups(record, |status| status.due_at),
    ),
    gauge(
        "hibernated",
        "1 while the pods are stopped on purpose.",
        hibernated,
    ),
    gauge(
        "source_lag_bytes",
        "How much of a followed server's stream of writes has yet to be applied.",
        source_lag,
    ),
    gauge(
        "external_endpoints",
        "Addresses outside Kubernetes that exist.",
        external_endpoints,
    ),
    gauge(
        "sentinels_in_touch",
        "Sentinels that hear from enough others for a failover.",
        |record| of_sentinels(record, |status| status.in_touch),
    ),
    gauge(
        "sentinels_wanted",
        "Sentinels that the spec asks for.",
        |record| of_sentinels(record, |status| status.replicas),
    ),
    gauge(
        "certificate_expiry_timestamp_seconds",
        "When a certificate expires: what each node serves, the first of those chains, each trusted root, and the current chain.",
        expiries,
    ),
    gauge(
        "certificate_start_timestamp_seconds",
        "When the first certificate of the current chain to expire became valid.",
        |record| time(record.status.tls.as_ref().and_then(|tls| tls.not_before)),
    ),
    gauge(
        "served_certificate_start_timestamp_seconds",
        "When the first served certificate to expire became valid.",
        |record| time(served(record).and_then(|served| served.not_before)),
    ),
    gauge(
        "user_certificate_expiry_timestamp_seconds",
        "When the first certificate in the chain of a user's Secret expires.",
        |record| by_user(record, |certificate| (None, certificate.not_after.as_second())),
    ),
    gauge(
        "user_certificate_start_timestamp_seconds",
        "When that certificate became valid.",
        |record| by_user(record, |certificate| (None, certificate.not_before.as_second())),
    ),
    gauge(
        "user_certificate_info",
        "1 for each user's certificate, with the start of its root's fingerprint.",
        |record| {
            by_user(record, |certificate| {
                (
                    Some(("root", format!("{:.FINGERPRINT_DIGITS$}", certificate.root))),
                    1,
                )
            })
        },
    ),
    gauge("warning", "1 for each warning in status.", warnings),
    gauge(
        "certificate_renewal_timestamp_seconds",
        "When cert-manager is to renew the certificate.",
        |record| time(record.status.tls.as_ref().and_then(|tls| tls.renewal_time)),
    ),
    gauge(
        "nodes_out_of_date",
        "Nodes that are down, or still have to be restarted, reloaded or configured.",
        out_of_date,
    ),
    gauge(
        "node_certificate_stale",
        "1 if the node served another certificate than the current one.",
        stale,
    ),
    gauge("condition", "1 if the condition is True.", conditions),
    counter(
        "rotations",
        "Certificate rotations that completed, or that a newer certificate overtook.",
        rotations,
    ),
    counter("failovers", "Failovers that the operator made or saw.", failovers),
    counter(
        "reconcile_errors",
        "Passes that failed, or in which a step did.",
        errors,
    ),
];

fn time(at: Option<Timestamp>) -> Samples {
    at.map(|at| (Vec::new(), at.as_second())).into_iter().collect()
}

fn by(label: &'static str, counts: impl IntoIterator<Item = (&'static str, u64)>) -> Samples {
    counts
        .into_iter()
        .map(|(value, count)| (vec![(label, value.to_owned())], count as i64))
        .collect()
}

/// A label beside `user`, if there is one, and a value.
type UserSample = (Option<(&'static str, String)>, i64);

fn by_user(record: &Record, sample: fn(&UserCertificateStatus) -> UserSample) -> Samples {
    let users = record.status.users.iter().flatten();
    users
        .filter_map(|user| {
            let (label, value) = sample(user.certificate.as_ref()?);
            Some((
                [("user", user.name.clone())].into_iter().chain(label).collect(),
                value,
            ))
        })
        .collect()
}

fn warnings(record: &Record) -> Samples {
    let reasons: BTreeSet<&String> = record
        .status
        .warnings
        .iter()
        .map(|warning| &warning.reason)
        .collect();
    reasons
        .into_iter()
        .map(|reason| (vec![("reason", reason.clone())], 1))
        .collect()
}

fn conditions(record: &Record) -> Samples {
    let conditions = record.status.conditions.iter();
    conditions
        .map(|condition| {
            let labels = vec![
                ("type", condition.kind.clone()),
                ("reason", condition.reason.clone()),
            ];
            (labels, condition.is_true().into())
        })
        .collect()
}

fn rotations(record: &Record) -> Samples {
    by(
        "result",
        [("completed", record.completed), ("superseded", record.superseded)],
    )
}

fn failovers(record: &Record) -> Samples {
    let counts = [
        ("planned", record.planned_failovers),
        ("primary_lost", record.recoveries),
        ("external", record.external_failovers),
    ];
    by("cause", counts)
}

/// One reason is always there, so that the family has a series before the first error.
fn errors(record: &Record) -> Samples {
    let mut counts = BTreeMap::from([(Reason::ApiError.as_str(), 0)]);
    counts.extend(
        record
            .errors
            .iter()
            .map(|(reason, count)| (reason.as_str(), *count)),
    );
    by("reason", counts)
}

fn expiries(record: &Record) -> Samples {
    let sample = |kind: &str, label: Option<(&'static str, String)>, at: Timestamp| {
        (
            [("kind", kind.to_owned())].into_iter().chain(label).collect(),
            at.as_second(),
        )
    };
    let nodes = record
        .status
        .holders()
        .filter_map(|node| Some(sample("node", Some(("pod", node.pod.clone())), node.not_after?)));
    let tls = record.status.tls.iter();
    let chain = tls
        .clone()
        .filter_map(|tls| Some(sample("chain", None, tls.not_after?)));
    let roots = tls.flat_map(|tls| &tls.trust).map(|root| {
        sample(
            "root",
            Some((
                "fingerprint",
                format!("{:.FINGERPRINT_DIGITS$}", root.fingerprint),
            )),
            root.not_after,
        )
    });
    let served = served(record).and_then(|served| Some(sample("served", None, served.not_after?)));
    nodes.chain(served).chain(chain).chain(roots).collect()
}

fn served(record: &Record) -> Option<&ServedStatus> {
    record.status.tls.as_ref()?.served.as_ref()
}

fn of_sentinels(record: &Record, number: fn(&SentinelStatus) -> i32) -> Samples {
    let status = record.status.sentinel.iter();
    status.map(|status| (Vec::new(), number(status).into())).collect()
}

fn time_of_backups(record: &Record, at: fn(&BackupStatus) -> Option<Timestamp>) -> Samples {
    time(record.status.backup.as_ref().and_then(at))
}

/// Also while the pods are stopping, so that no alert takes that for a fault.
fn fleet_turn(record: &Record) -> Samples {
    let turn = record.status.fleet.as_ref().and_then(|fleet| fleet.turn);
    Vec::from_iter(turn.map(|turn| (vec![("turn", format!("{turn:?}"))], 1)))
}

fn queue_position(record: &Record) -> Samples {
    let position = record.status.fleet.as_ref().and_then(|fleet| fleet.position);
    Vec::from_iter(position.map(|position| (Vec::new(), position.into())))
}

fn hibernated(record: &Record) -> Samples {
    let ready = record.status.condition("Ready");
    let is_hibernated = ready.is_some_and(|ready| ready.reason == Reason::Hibernated.as_str());
    vec![(Vec::new(), is_hibernated.into())]
}

fn source_lag(record: &Record) -> Samples {
    let lag = record
        .status
        .bootstrap
        .as_ref()
        .and_then(|status| status.lag_bytes);
    Vec::from_iter(lag.map(|lag| (Vec::new(), lag)))
}

fn external_endpoints(record: &Record) -> Samples {
    let endpoints = record.status.external_endpoints.iter();
    endpoints.map(|all| (Vec::new(), all.len() as i64)).collect()
}

fn out_of_date(record: &Record) -> Samples {
    record
        .out_of_date
        .map(|behind| (Vec::new(), behind as i64))
        .into_iter()
        .collect()
}

fn stale(record: &Record) -> Samples {
    let Some(current) = record
        .status
        .tls
        .as_ref()
        .and_then(|tls| tls.fingerprint.as_ref())
    else {
        return Vec::new();
    };
    let nodes = record.status.holders();
    nodes
        .filter_map(|node| {
            Some((
                vec![("pod", node.pod.clone())],
                (node.fingerprint.as_ref()? != current).into(),
            ))
        })
        .collect()
}

/// A ValkeyCluster's series were released without `resource`.
fn owner_labels(owner: &OwnerKey) -> Vec<(&'static str, String)> {
    let mut labels = vec![
        ("namespace", owner.namespace.clone()),
        ("cluster", owner.name.clone()),
    ];
    if owner.kind != Kind::ValkeyCluster {
        labels.push(("resource", owner.kind.to_string()));
    }
    labels
}

#[derive(Debug)]
pub(super) struct PerOwner(pub Arc<Metrics>);

impl Collector for PerOwner {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let records = lock(&self.0.records);
        for family in &FAMILIES {
            let mut series = encoder.encode_descriptor(family.name, family.help, None, family.kind)?;
            for (key, record) in records.iter() {
                for (mut labels, value) in (family.samples)(record) {
                    labels.splice(..0, owner_labels(key));
                    match family.kind {
                        MetricType::Counter => {
                            ConstCounter::new(value.unsigned_abs()).encode(series.encode_family(&labels)?)?
                        }
                        _ => ConstGauge::new(value).encode(series.encode_family(&labels)?)?,
                    }
                }
            }
        }
        Ok(())
    }
}
