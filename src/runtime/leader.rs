//! Holds a Lease, so that one replica acts at a time.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::api::PostParams;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

pub struct Elector {
    api: kube::Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// The Lease's version, and when we first saw it. Expiry is timed on our own clock, as the holder's may differ.
    seen: Option<(Option<String>, Instant)>,
    renewed: Instant,
}

impl Elector {
    pub fn new(api: kube::Api<Lease>, name: String, identity: String, duration: Duration) -> Elector {
        Elector {
            api,
            name,
            identity,
            duration,
            seen: None,
            renewed: Instant::now(),
        }
    }

    /// Returns once we lead. `on_contact` is called whenever the API server has answered.
    pub async fn acquire(&mut self, on_contact: impl Fn()) {
        loop {
            match timeout(self.duration / 3, self.try_to_hold()).await {
                Ok(Ok(leads)) => {
                    on_contact();
                    if leads {
                        return info!(identity = self.identity, "leading");
                    }
                }
                Ok(Err(error)) => warn!(%error, lease = self.name, "cannot read or write the Lease"),
                Err(_) => warn!(lease = self.name, "the API server did not answer"),
            }
            sleep(self.duration / 8).await;
        }
    }

    /// Returns once the lead is lost, a third of the duration before anyone else may take it.
    pub async fn hold(&mut self) {
        loop {
            sleep(self.duration / 5).await;
            match timeout_at(self.renewed + self.duration * 2 / 3, self.try_to_hold()).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) if self.renewed.elapsed() + self.duration / 5 < self.duration * 2 / 3 => {
                    warn!(%error, "cannot renew the Lease")
                }
                _ => return,
            }
        }
    }

    /// Lets a standby take over at once.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if lease
                .spec
                .as_mut()
                .and_then(|spec| spec.holder_identity.take())
                .as_ref()
                == Some(&self.identity)
            {
                self.api
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?;
            }
            Ok::<_, kube::Error>(())
        };
        if !matches!(timeout(Duration::from_secs(3), release).await, Ok(Ok(()))) {
            warn!("could not release the Lease; it will expire");
        }
    }

    /// Every write names the version that it read, so of two candidates only one succeeds.
    async fn try_to_hold(&mut self) -> Result<bool, kube::Error> {
        let started = Instant::now();
        let existing = self.api.get_opt(&self.name).await?;
        let new = ObjectMeta {
            name: Some(self.name.clone()),
            ..ObjectMeta::default()
        };
        let (metadata, old) = existing.map_or((new, None), |lease| (lease.metadata, lease.spec));
        let old = old.unwrap_or_default();
        self.seen
            .take_if(|(version, _)| *version != metadata.resource_version);
        let (_, unchanged_since) = self
            .seen
            .get_or_insert((metadata.resource_version.clone(), Instant::now()));
        let term = old.lease_duration_seconds.map_or(self.duration, |seconds| {
            Duration::from_secs(seconds.unsigned_abs().into())
        });
        let holder = old.holder_identity.as_deref().filter(|holder| !holder.is_empty());
        let ours = holder == Some(&self.identity);
        if holder.is_some() && !ours && unchanged_since.elapsed() < term {
            return Ok(false);
        }
        let now = MicroTime(Timestamp::now());
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.duration.as_secs().try_into().ok(),
            acquire_time: old.acquire_time.filter(|_| ours).or(Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(
                old.lease_transitions
                    .map_or(0, |count| count.saturating_add((!ours).into())),
            ),
            ..LeaseSpec::default()
        };
        let (lease, options) = (
            Lease {
                metadata,
                spec: Some(spec),
            },
            PostParams::default(),
        );
        let written = match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.name, &options, &lease).await,
            None => self.api.create(&options, &lease).await,
        };
        match written {
            Ok(_) => {
                self.renewed = started;
                Ok(true)
            }
            Err(kube::Error::Api(status)) if status.code == 409 && !ours => Ok(false),
            Err(error) => Err(error),
        }
    }
}
