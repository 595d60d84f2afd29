//! Records metrics, and writes them as text.

mod series;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use self::series::PerOwner;
use crate::api::ValkeyClusterStatus;
use crate::io::kube::lock;
use crate::model::owner::{Owner, OwnerKey};
use crate::model::reason::Reason;
use crate::plan::fleet::Pace;
use crate::status::Report;

#[derive(Debug)]
pub struct Metrics {
    records: Mutex<BTreeMap<OwnerKey, Box<Record>>>,
    pass_seconds: Histogram,
    rotation_seconds: Histogram,
    leads: AtomicBool,
    /// On the leader: the fleet's pace, and whether its queue is held.
    fleet: Mutex<Option<(Pace, bool)>>,
}

/// What the series of one owner are made from.
#[derive(Debug, Default)]
struct Record {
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

impl Metrics {
    pub fn new() -> Arc<Metrics> {
        Arc::new(Metrics {
            records: Mutex::default(),
            pass_seconds: Histogram::new(exponential_buckets(0.005, 2.0, 12)),
            rotation_seconds: Histogram::new(exponential_buckets(1.0, 2.0, 14)),
            leads: AtomicBool::new(false),
            fleet: Mutex::default(),
        })
    }

    pub fn set_leading(&self) {
        self.leads.store(true, Ordering::Relaxed);
    }

    pub fn record(&self, owner: &Owner, report: &Report) {
        let mut records = lock(&self.records);
        let record = records.entry(owner.key()).or_default();
        record.status = report.status.clone();
        record.out_of_date = report.out_of_date.or(record.out_of_date);
        for event in &report.events {
            match event.reason {
                Reason::ReplacingLeaves | Reason::RootsReplacedAtOnce => {
                    record.superseded += u64::from(record.rotating_since.replace(Instant::now()).is_some());
                }
                Reason::RotationComplete => {
                    record.completed += 1;
                    if let Some(since) = record.rotating_since.take() {
                        self.rotation_seconds.observe(since.elapsed().as_secs_f64());
                    }
                }
                Reason::FailingOver => record.planned_failovers += 1,
                Reason::PrimaryLost => record.recoveries += 1,
                Reason::FailedOver => record.external_failovers += 1,
                _ => {}
            }
        }
    }

    pub fn record_fleet(&self, pace: Pace, is_held: bool) {
        *lock(&self.fleet) = Some((pace, is_held));
    }

    pub fn record_pass(&self, took: Duration) {
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub fn record_failure(&self, owner: &Owner, reason: Reason) {
        *lock(&self.records)
            .entry(owner.key())
            .or_default()
            .errors
            .entry(reason)
            .or_default() += 1;
    }

    pub fn forget(&self, key: &OwnerKey) {
        lock(&self.records).remove(key);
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
        if let Some((pace, is_held)) = *lock(&self.fleet) {
            register_fleet(&mut registry, pace, is_held);
        }
        registry.register_collector(Box::new(PerOwner(self.clone())));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)?;
        Ok(text)
    }
}

fn register_fleet(registry: &mut Registry, pace: Pace, is_held: bool) {
    registry.register(
        "fleet_max_concurrent_restarts",
        "How many resources may restart for a certificate at once, or 0 for no limit",
        ConstGauge::new(i64::try_from(pace.max_concurrent_restarts).unwrap_or(i64::MAX)),
    );
    registry.register(
        "fleet_paused",
        "1 while fleet.paused holds all restarts",
        ConstGauge::new(i64::from(pace.is_paused)),
    );
    registry.register(
        "fleet_held",
        "1 while the queue is held, since several resources in a row got stuck",
        ConstGauge::new(i64::from(is_held)),
    );
}
