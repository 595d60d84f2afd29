//! Turns a resource of any kind as written into a checked spec with its defaults filled.
//!
//! A mistake in one part holds back only that part: certificates rotate even while `config` is wrong.

mod config;
pub(crate) mod credentials;
mod external;
mod failover;
pub mod generated;
mod ignored;
pub mod material;
mod metadata;
mod passwords;
mod rollout;
mod schedule;
pub(crate) mod sentinel;
pub(crate) mod stored;
mod tls;
mod users;

use jiff::SignedDuration;

pub use config::Config;
pub use failover::Failover;
pub use metadata::Metadata;
pub use passwords::Passwords;
pub use rollout::Rollout;
pub use schedule::Schedule;
pub use sentinel::Sentinel;
pub use tls::{InternalCa, Issuer, Source, Tls};
pub use users::{GENERATED_DEFAULT_RULES, User};

use crate::api::{self, Resource, ValkeyCluster};
use crate::model::digest;
use crate::model::names::{self, Names, Signer};
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::model::wire::{ClientCertificates, Transport};

#[doc(hidden)]
pub use crate::released::from_spec::*;

/// The operator's own settings that apply to every cluster.
#[derive(Clone, Debug, Default)]
pub struct Defaults {
    pub image: String,
    pub cluster_domain: String,
    /// Where cert-manager keeps the Secrets of ClusterIssuers.
    pub cluster_resource_namespace: String,
    /// The operator's own image, which its Jobs run.
    pub job_image: Option<String>,
    /// Whether the admission policy for `deletionProtection` was installed with the operator.
    pub has_deletion_policy: bool,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub names: Names,
    pub shards: u32,
    pub replicas: u32,
    pub failover: Failover,
    pub sentinel: Option<Sentinel>,
    pub external: Option<Result<api::External, Note>>,
    /// The block that the entrances follow now. Only stored state tells.
    pub exposed: Option<api::External>,
    pub tls: Option<Tls>,
    /// Whether `tls` is the one last seen, because the resource no longer says either way.
    pub tls_is_remembered: bool,
    /// Whether the resource says that TLS is on, or that it is off.
    pub tls_is_stated: bool,
    pub rollout: Rollout,
    pub backup_schedule: Option<Result<Schedule, Note>>,
    pub config: Result<Config, Note>,
    pub requirepass: Option<String>,
    /// All users, or the first fault.
    pub users: Result<Vec<User>, Note>,
    /// The verdict on each of `written.users`.
    pub each_user: Vec<Result<User, Note>>,
    pub metadata: Metadata,
    /// A field that is not honoured, and that the CRD cannot see.
    pub unused: Option<Note>,
    /// Fields that have no effect beside the others.
    pub ignored: Vec<Note>,
    /// Whether the namespace gives pods their user and group, as on OpenShift. The resource does not tell.
    pub platform_assigns_ids: bool,
    /// Whether the internal users are to have secret names. Stored state can say so too.
    pub hides_users: bool,
    /// Whether some pod still runs without the volume that `persistence` asks for. The resource does not tell.
    pub lacks_volumes: bool,
    pub default_image: String,
    pub job_image: Option<String>,
    pub uid: String,
    pub restart_request: Option<String>,
    pub switchover_request: Option<String>,
    pub password_request: Option<String>,
    pub approved_root: Option<String>,
    pub generation: i64,
    pub acknowledged_loss: Option<String>,
    pub discard: Discard,
    /// For the fields that go to Kubernetes as they are.
    pub written: api::ValkeyClusterSpec,
}

/// The consent that a pool needs to remove shards with their keys.
#[derive(Clone, Debug, Default)]
pub struct Discard {
    /// It changes with every edit of the spec, so it is good for one scale-in.
    pub token: String,
    pub is_allowed: bool,
}

impl Spec {
    pub fn check(cluster: &ValkeyCluster, remembered_tls: Option<&api::Tls>, defaults: &Defaults) -> Spec {
        Spec::of(&cluster.clone().into(), remembered_tls, defaults)
    }

    pub fn of(resource: &Resource, remembered_tls: Option<&api::Tls>, defaults: &Defaults) -> Spec {
        let (written, metadata) = (&resource.spec, &resource.metadata);
        let annotation = |key| metadata.annotations.as_ref()?.get(key).cloned();
        let networking = written.networking.as_ref();
        let domain = networking.and_then(|n| n.cluster_domain.as_ref());
        let names = Names {
            kind: resource.kind,
            cluster: metadata.name.clone().unwrap_or_default(),
            namespace: metadata.namespace.clone().unwrap_or_default(),
            domain: domain
                .unwrap_or(&defaults.cluster_domain)
                .trim_end_matches('.')
                .to_owned(),
        };
        let shards = written.shards.max(1).unsigned_abs();
        let stated = tls::stated(written);
        let tls = stated
            .as_ref()
            .or(remembered_tls)
            .and_then(|tls| Tls::check(tls, written, &names));
        let token = digest::short(&(&metadata.uid, metadata.generation));
        let each_user = users::check(written.users.as_deref().unwrap_or_default(), &names, tls.as_ref());
        Spec {
            shards,
            tls_is_stated: stated.is_some(),
            replicas: written.replicas.unwrap_or(0).max(0).unsigned_abs(),
            failover: Failover::check(resource.failover.as_ref()),
            sentinel: resource.sentinel.as_ref().map(Sentinel::check),
            external: networking.and_then(|n| n.external.as_ref()).map(external::check),
            exposed: None,
            tls_is_remembered: stated.is_none() && tls.is_some(),
            rollout: Rollout::check(written.rollout.as_ref(), shards),
            backup_schedule: written.backup.as_ref().and_then(Schedule::of_backups),
            config: Config::check(written.config.as_ref(), resource.kind),
            requirepass: config::requirepass(written.config.as_ref()),
            users: each_user.iter().cloned().collect(),
            each_user,
            metadata: Metadata::check(written.metadata.as_ref()),
            unused: ignored::container_patch(written),
            ignored: ignored::fields(written, resource.kind),
            platform_assigns_ids: false,
            hides_users: tls.as_ref().is_some_and(|tls| tls.certificate_users),
            lacks_volumes: false,
            default_image: defaults.image.clone(),
            job_image: defaults.job_image.clone(),
            uid: metadata.uid.clone().unwrap_or_default(),
            restart_request: annotation(names::RESTART_REQUESTED),
            switchover_request: annotation(names::SWITCHOVER_REQUESTED),
            password_request: annotation(names::PASSWORD_REQUESTED),
            approved_root: annotation(names::APPROVE_ROOT),
            generation: metadata.generation.unwrap_or_default(),
            discard: Discard {
                is_allowed: annotation(names::DISCARD_SHARDS).as_ref() == Some(&token),
                token,
            },
            acknowledged_loss: annotation(names::ACKNOWLEDGE_DATA_LOSS),
            written: written.clone(),
            tls,
            names,
        }
    }

    pub fn problems(&self) -> impl Iterator<Item = &Note> {
        let of_sentinels = self
            .sentinel
            .as_ref()
            .and_then(|sentinel| sentinel.config.as_ref().err());
        let refused = [
            self.config.as_ref().err(),
            self.users.as_ref().err(),
            of_sentinels,
            self.backup_schedule
                .as_ref()
                .and_then(|schedule| schedule.as_ref().err()),
            self.external
                .as_ref()
                .and_then(|external| external.as_ref().err()),
        ];
        let left_out = [&self.rollout.problem, &self.metadata.problem, &self.unused];
        refused
            .into_iter()
            .flatten()
            .chain(left_out.into_iter().flatten())
    }

    /// With none named, a cluster keeps the image that it has.
    pub fn image<'a>(&'a self, state: &'a StoredState) -> &'a str {
        let named = self
            .written
            .image
            .iter()
            .chain([&state.image])
            .find(|image| !image.is_empty());
        named.unwrap_or(&self.default_image)
    }

    pub fn is_cluster(&self) -> bool {
        self.names.kind.is_cluster()
    }

    /// Whether `default` gets a password of ours, as the spec gives no login. A cluster is open then.
    pub fn generates_password(&self) -> bool {
        !self.is_cluster() && self.each_user.is_empty() && self.requirepass.is_none()
    }

    /// The fewest pods with which a shard keeps its data and takes writes.
    pub fn smallest_working_size(&self) -> u32 {
        1 + self.failover.min_replicas
    }

    /// Whether a shard can spare none of its pods, so that a restart needs one more.
    pub fn restarts_through_temporary_replica(&self) -> bool {
        self.replicas <= self.failover.min_replicas
    }

    /// The same for a drain, which can simply evict an only pod that has a volume.
    pub fn drains_through_temporary_replica(&self) -> bool {
        self.restarts_through_temporary_replica() && (self.replicas > 0 || !self.has_volumes())
    }

    pub fn is_persistent(&self) -> bool {
        self.written.persistence.is_some()
    }

    /// Whether `persistence` has reached every pod.
    pub fn has_volumes(&self) -> bool {
        self.is_persistent() && !self.lacks_volumes
    }

    /// `None` if there is none, or it has a mistake.
    pub fn valid_backup_schedule(&self) -> Option<&Schedule> {
        self.backup_schedule.as_ref()?.as_ref().ok()
    }

    pub fn hibernates(&self) -> bool {
        self.written.hibernate == Some(true)
    }

    /// `None` unless it names a source.
    pub fn bootstrap(&self) -> Option<&api::Bootstrap> {
        let written = self.written.bootstrap.as_ref();
        written.filter(|bootstrap| bootstrap.names_a_source())
    }

    /// False only where the config is known to write neither an AOF nor snapshots.
    pub fn volumes_keep_data(&self) -> bool {
        let Ok(Config { live, .. }) = &self.config else {
            return true;
        };
        live.get("appendonly")
            .is_none_or(|value| !value.eq_ignore_ascii_case("no"))
            || live.get("save").is_some_and(|points| !points.trim().is_empty())
    }

    /// That of the certificate which nodes show.
    pub fn issuer(&self) -> Option<&Issuer> {
        self.issuer_of(Signer::Server)
    }

    pub fn issuer_of(&self, signer: Signer) -> Option<&Issuer> {
        self.tls.as_ref()?.issuer_of(signer)
    }

    pub fn issuer_of_users(&self) -> Option<&Issuer> {
        self.tls.as_ref()?.issuer_of_users()
    }

    pub fn internal_ca(&self) -> Option<&InternalCa> {
        self.tls.as_ref()?.internal_ca.as_ref()
    }

    pub fn has_managed_ca(&self) -> bool {
        self.internal_ca().is_some_and(|ca| ca.is_managed)
    }

    pub fn reads_passwords_from(&self, secret: &str) -> bool {
        let mut sources = self
            .each_user
            .iter()
            .flatten()
            .filter_map(|user| user.passwords.as_ref());
        sources.any(|passwords| passwords.secret == secret)
    }

    /// Each user as it is written, with the verdict on it.
    pub fn written_users(&self) -> impl Iterator<Item = (&api::User, &Result<User, Note>)> {
        self.written.users.iter().flatten().zip(&self.each_user)
    }

    /// How nodes should listen once all is settled.
    pub fn transport(&self) -> Transport {
        let discovery = self
            .written
            .networking
            .as_ref()
            .and_then(|n| n.discovery.as_ref());
        let endpoints = discovery.and_then(|d| d.preferred_endpoint_type);
        // Names outlive a restart. A client that knows only addresses can hang on one that is gone.
        let prefers_names =
            endpoints != Some(api::EndpointType::Ip) || self.external_blocks().next().is_some();
        let hostnames = self.sentinel.is_some() || (self.is_cluster() && prefers_names);
        let Some(tls) = &self.tls else {
            return Transport {
                plain_port: names::CLIENT_PORT,
                hostnames,
                ..Transport::default()
            };
        };
        Transport {
            plain_port: if tls.allow_plaintext {
                names::CLIENT_PORT
            } else {
                0
            },
            tls_port: tls.port,
            bus_tls: !tls.allow_plaintext,
            client_certificates: match (tls.require_client_certificate, tls.asks_for_certificate) {
                (true, _) => ClientCertificates::Required,
                (false, true) => ClientCertificates::Optional,
                (false, false) => ClientCertificates::Ignored,
            },
            certificate_users: tls.certificate_users,
            hostnames,
        }
    }

    /// Every pod that the spec can lead to, a temporary replica included.
    pub fn possible_pods(&self, shards: u32) -> impl Iterator<Item = String> {
        let last = self.replicas.max(self.smallest_working_size());
        let nodes = (0..shards.max(self.shards))
            .flat_map(move |shard| (0..=last).map(move |n| self.names.pod(shard, n)));
        nodes.chain(self.sentinel_pods())
    }

    pub fn sentinel_pods(&self) -> impl Iterator<Item = String> {
        let count = self.sentinel.as_ref().map_or(0, |sentinel| sentinel.replicas);
        (0..count).map(|ordinal| self.names.sentinel_pod(ordinal))
    }

    /// Every Service that clients of this many shards connect to, the Sentinels' too.
    pub fn services(&self, shards: u32) -> Vec<String> {
        let mut services = self.names.services_for_clients(shards);
        services.extend(self.sentinel.is_some().then(|| self.names.sentinels()));
        services
    }

    /// The full names of those.
    pub fn service_hosts(&self, shards: u32) -> Vec<String> {
        let services = self.services(shards);
        services.iter().map(|service| self.names.host(service)).collect()
    }

    /// The names that a verifying client meets. Only a cluster's redirects and Sentinels name pods.
    pub fn client_facing_names(&self) -> Vec<String> {
        let mut hosts = self.service_hosts(self.shards);
        if self.is_cluster() || self.sentinel.is_some() {
            let places = (0..self.shards).flat_map(|shard| (0..=self.replicas).map(move |n| (shard, n)));
            let pods = places.map(|(shard, n)| self.names.pod(shard, n));
            hosts.extend(
                pods.chain(self.sentinel_pods())
                    .map(|pod| self.names.pod_host(&pod)),
            );
        }
        hosts
    }
}

fn invalid(message: String) -> Note {
    Reason::InvalidSpec.note(message)
}

/// The CRD lets only well-formed durations in, so one that fails to parse is too long: a century stands in.
fn duration(text: &str) -> SignedDuration {
    const CENTURY: SignedDuration = SignedDuration::from_hours(100 * 8766);
    let parsed = |part: &str| match part.strip_suffix('d') {
        Some(days) => format!("{days}h").parse::<SignedDuration>().ok()?.checked_mul(24),
        None => part.parse().ok(),
    };
    let part = |part: &str| {
        parsed(part)
            .unwrap_or(CENTURY)
            .clamp(SignedDuration::ZERO, CENTURY)
    };
    text.split_inclusive(['d', 'h', 'm', 's'])
        .map(part)
        .fold(SignedDuration::ZERO, |sum, part| (sum + part).min(CENTURY))
}
