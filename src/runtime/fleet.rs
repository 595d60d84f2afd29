//! Shares the queue between passes, feeds it from the watches, and wakes those whose turn has come.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures::channel::mpsc::UnboundedSender;
use jiff::Timestamp;

use crate::api::{FleetStatus, ValkeyClusterStatus};
use crate::io::kube::{Scope, lock};
use crate::model::owner::OwnerKey;
use crate::plan::fleet::{Claim, Pace, Queue, Ticket};
use crate::runtime::metrics::Metrics;

pub struct Fleet {
    queue: Mutex<Queue>,
    unlisted: Mutex<BTreeSet<Scope>>,
    wake: UnboundedSender<OwnerKey>,
    metrics: Arc<Metrics>,
}

impl Fleet {
    pub fn new(
        pace: Pace,
        scopes: BTreeSet<Scope>,
        wake: UnboundedSender<OwnerKey>,
        metrics: Arc<Metrics>,
    ) -> Fleet {
        Fleet {
            queue: Mutex::new(Queue::new(pace)),
            unlisted: Mutex::new(scopes),
            wake,
            metrics,
        }
    }

    pub fn adopt(&self, key: OwnerKey, stored: &ValkeyClusterStatus) {
        lock(&self.queue).adopt(key, stored, Timestamp::now());
    }

    /// Every resource of this scope has been adopted, or the operator cannot run any.
    pub fn note_listed(&self, scope: &Scope) {
        let mut unlisted = lock(&self.unlisted);
        if unlisted.remove(scope) && unlisted.is_empty() {
            self.change(Queue::open);
        }
    }

    pub fn forget(&self, key: &OwnerKey) {
        self.change(|queue| queue.forget(key));
    }

    pub fn ticket(&self, key: &OwnerKey) -> Ticket {
        lock(&self.queue).ticket(key)
    }

    pub fn ask(&self, key: &OwnerKey, claim: &Claim) -> Ticket {
        lock(&self.queue).ask(key, claim, Timestamp::now())
    }

    pub fn note_stored(&self, key: &OwnerKey, before: Option<&FleetStatus>, after: Option<&FleetStatus>) {
        if before == after {
            lock(&self.queue).note_stored(key, after);
        } else {
            self.change(|queue| queue.note_stored(key, after));
        }
    }

    /// For a change that may concern other resources.
    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = lock(&self.queue);
        change(&mut queue);
        self.metrics.record_fleet(queue.pace(), queue.is_held());
        for key in queue.due_for_a_pass(Timestamp::now()) {
            // The receiver is gone only during shutdown.
            let _ = self.wake.unbounded_send(key);
        }
    }
}
