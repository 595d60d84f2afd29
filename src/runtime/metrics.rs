//! Names and records metrics. A cluster's series are made from its last status, and go when it does.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::api::{ServedStatus, ValkeyClusterStatus};
use crate::io::kube::{ClusterKey, lock};
use crate::model::reason::Reason;
use crate::status::Report;

#[derive(Debug)]
pub struct Metrics {
    clusters: Mutex<BTreeMap<ClusterKey, Cluster>>,
    pass_seconds: Histogram,
    rotation_seconds: Histogram,
    leads: AtomicBool,
}

#[derive(Debug, Default)]
struct Cluster {
    status: ValkeyClusterStatus,
    rotating_since: Option<Instant>,
    completed: u64,
    superseded: u64,
    planned_failovers: u64,
    recoveries: u64,
    external_failovers: u64,
    out_of_date: Option<usize>,
    errors: BTreeMap<Reason, u64>,
}

/// Labels beside `namespace` and `cluster`, and a value.
type Samples = Vec<(Vec<(&'static str, String)>, i64)>;

struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    samples: fn(&Cluster) -> Samples,
}

const fn gauge(name: &'static str, help: &'static str, samples: fn(&Cluster) -> Samples) -> Family {
    Family {
        name,
        help,
        kind: MetricType::Gauge,
        samples,
    }
}

const fn counter(name: &'static str, help: &'static str, samples: fn(&Cluster) -> Samples) -> Family {
    Family {
        name,
        help,
        kind: MetricType::Counter,
        samples,
    }
}

const FAMILIES: [Family; 11] = [
    gauge(
        "certificate_expiry_timestamp_seconds",
        "When a certificate expires: what each node serves, the first of those chains, each trusted root, and the current chain.",
        expiries,
    ),
    gauge(
        "certificate_start_timestamp_seconds",
        "When the first certificate of the current chain to expire became valid.",
        |c| time(c.status.tls.as_ref().and_then(|tls| tls.not_before)),
    ),
    gauge(
        "served_certificate_start_timestamp_seconds",
        "When the first served certificate to expire became valid.",
        |c| time(served(c).and_then(|served| served.not_before)),
    ),
    gauge("warning", "1 for each warning in status.", |c| {
        let reasons: BTreeSet<&String> = c.status.warnings.iter().map(|warning| &warning.reason).collect();
        reasons
            .into_iter()
            .map(|reason| (vec![("reason", reason.clone())], 1))
            .collect()
    }),
    gauge(
        "certificate_renewal_timestamp_seconds",
        "When cert-manager is to renew the certificate.",
        |c| time(c.status.tls.as_ref().and_then(|tls| tls.renewal_time)),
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
    gauge("condition", "1 if the condition is True.", |c| {
        let labels =
            |kind: &String, reason: &String| vec![("type", kind.clone()), ("reason", reason.clone())];
        c.status
            .conditions
            .iter()
            .map(|c| (labels(&c.kind, &c.reason), c.is_true().into()))
            .collect()
    }),
    counter(
        "rotations",
        "Certificate rotations that completed, or that a newer certificate overtook.",
        |c| {
            by(
                "result",
                [("completed", c.completed), ("superseded", c.superseded)],
            )
        },
    ),
    counter("failovers", "Failovers that the operator made or saw.", |c| {
        by(
            "cause",
            [
                ("planned", c.planned_failovers),
                ("primary_lost", c.recoveries),
                ("external", c.external_failovers),
            ],
        )
    }),
    counter(
        "reconcile_errors",
        "Passes that failed, or in which a step did.",
        |c| {
            let errors = c.errors.iter().map(|(reason, count)| (reason.as_str(), *count));
            by(
                "reason",
                BTreeMap::from_iter([(Reason::ApiError.as_str(), 0)].into_iter().chain(errors)),
            )
        },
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

fn expiries(cluster: &Cluster) -> Samples {
    let sample = |kind: &str, label: Option<(&'static str, String)>, at: Timestamp| {
        (
            [("kind", kind.to_owned())].into_iter().chain(label).collect(),
            at.as_second(),
        )
    };
    let nodes = cluster
        .status
        .nodes
        .iter()
        .filter_map(|node| Some(sample("node", Some(("pod", node.pod.clone())), node.not_after?)));
    let tls = cluster.status.tls.iter();
    let chain = tls
        .clone()
        .filter_map(|tls| Some(sample("chain", None, tls.not_after?)));
    let roots = tls.flat_map(|tls| &tls.trust).map(|root| {
        sample(
            "root",
            Some(("fingerprint", format!("{:.16}", root.fingerprint))),
            root.not_after,
        )
    });
    let served = served(cluster).and_then(|served| Some(sample("served", None, served.not_after?)));
    nodes.chain(served).chain(chain).chain(roots).collect()
}

fn served(cluster: &Cluster) -> Option<&ServedStatus> {
    cluster.status.tls.as_ref()?.served.as_ref()
}

fn out_of_date(cluster: &Cluster) -> Samples {
    cluster
        .out_of_date
        .map(|behind| (Vec::new(), behind as i64))
        .into_iter()
        .collect()
}

fn stale(cluster: &Cluster) -> Samples {
    let Some(current) = cluster
        .status
        .tls
        .as_ref()
        .and_then(|tls| tls.fingerprint.as_ref())
    else {
        return Vec::new();
    };
    let nodes = cluster.status.nodes.iter();
    nodes
        .filter_map(|node| {
            Some((
                vec![("pod", node.pod.clone())],
                (node.fingerprint.as_ref()? != current).into(),
            ))
        })
        .collect()
}

impl Metrics {
    pub fn new() -> Arc<Metrics> {
        Arc::new(Metrics {
            clusters: Mutex::default(),
            pass_seconds: Histogram::new(exponential_buckets(0.005, 2.0, 12)),
            rotation_seconds: Histogram::new(exponential_buckets(1.0, 2.0, 14)),
            leads: AtomicBool::new(false),
        })
    }

    pub fn set_leading(&self) {
        self.leads.store(true, Ordering::Relaxed);
    }

    pub fn record(&self, key: &ClusterKey, report: &Report) {
        let mut clusters = lock(&self.clusters);
        let cluster = clusters.entry(key.clone()).or_default();
        cluster.status = report.status.clone();
        cluster.out_of_date = report.out_of_date.or(cluster.out_of_date);
        for event in &report.events {
            match event.reason {
                Reason::ReplacingLeaves | Reason::RootsReplacedAtOnce => {
                    cluster.superseded += u64::from(cluster.rotating_since.replace(Instant::now()).is_some());
                }
                Reason::RotationComplete => {
                    cluster.completed += 1;
                    if let Some(since) = cluster.rotating_since.take() {
                        self.rotation_seconds.observe(since.elapsed().as_secs_f64());
                    }
                }
                Reason::FailingOver => cluster.planned_failovers += 1,
                Reason::PrimaryLost => cluster.recoveries += 1,
                Reason::FailedOver => cluster.external_failovers += 1,
                _ => {}
            }
        }
    }

    pub fn record_pass(&self, took: Duration) {
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub fn record_failure(&self, key: &ClusterKey, reason: Reason) {
        *lock(&self.clusters)
            .entry(key.clone())
            .or_default()
            .errors
            .entry(reason)
            .or_default() += 1;
    }

    pub fn forget(&self, key: &ClusterKey) {
        lock(&self.clusters).remove(key);
    }

    /// In the OpenMetrics text format.
    pub fn text(self: &Arc<Self>) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("valkey_operator");
        registry.register(
            "reconcile_duration_seconds",
            "How long a pass over one cluster took",
            self.pass_seconds.clone(),
        );
        registry.register(
            "rotation_duration_seconds",
            "From the first node to the last for a new certificate",
            self.rotation_seconds.clone(),
        );
        registry.register(
            "leader",
            "1 on the replica that holds the Lease",
            ConstGauge::new(i64::from(self.leads.load(Ordering::Relaxed))),
        );
        registry.register_collector(Box::new(PerCluster(self.clone())));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)?;
        Ok(text)
    }
}

#[derive(Debug)]
struct PerCluster(Arc<Metrics>);

impl Collector for PerCluster {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let clusters = lock(&self.0.clusters);
        for family in &FAMILIES {
            let mut series = encoder.encode_descriptor(family.name, family.help, None, family.kind)?;
            for (key, cluster) in clusters.iter() {
                for (mut labels, value) in (family.samples)(cluster) {
                    labels.splice(
                        ..0,
                        [
                            ("namespace", key.namespace.clone()),
                            ("cluster", key.name.clone()),
                        ],
                    );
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
