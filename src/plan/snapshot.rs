//! All that one pass knows, the time included. It holds no key.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};

use crate::api::Condition;
use crate::api::cert_manager::CertificateStatus;
use crate::model::names::{CLIENT_PORT, Naming};
use crate::model::reason::Note;
use crate::model::state::{Identity, Settings, StoredState, TrustedRoot};
use crate::model::wire::Transport;
use crate::pki::{Leaf, Root};
use crate::plan::history::History;
use crate::spec::Spec;
use crate::spec::material::Refusal;
use crate::topology::{Node, Served};

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub now: Timestamp,
    pub spec: Spec,
    /// As much of the stored state as could be read. See [`Snapshot::knowledge`].
    pub state: StoredState,
    pub remains: Remains,
    /// A hash of the spec fields that pod templates are made from. `None` while they are invalid.
    pub pod_inputs: Option<String>,
    pub credentials: Credentials,
    /// What the TLS source holds. `None` with TLS off.
    pub offer: Option<Result<Offer, Refusal>>,
    /// Fingerprints in the CA ConfigMap.
    pub published_roots: BTreeSet<String>,
    /// `None` without an `issuerRef`.
    pub issuance: Option<Issuance>,
    pub clients: Vec<ClientCertificate>,
    /// The size as PEM of each root and each leaf with its key, by fingerprint or id.
    pub file_sizes: BTreeMap<String, usize>,
    /// Every user in the spec, with its complete rules or with what is wrong with it.
    pub users: BTreeMap<String, Result<Vec<String>, Note>>,
    /// What nodes have lately refused.
    pub rejections: Vec<Rejection>,
    /// By pod UID, since when every attempt to change its TLS settings has failed.
    pub failed_reloads: BTreeMap<String, Timestamp>,
    pub history: History,
    /// Why cert-manager's objects could not be read, if they could not. All that does not need them goes on.
    pub unread: Option<Note>,
    /// Those of `claims_to_drop` whose claims are still there.
    pub claims_left: BTreeSet<String>,
    /// By index, with no gap.
    pub shards: Vec<Shard>,
    /// Whether the operator may see which Kubernetes nodes are being drained.
    pub sees_drains: bool,
}

/// What we know of how the cluster was set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knowledge {
    /// No pod has been started.
    New,
    Known,
    /// Pods have been started, and the serving Secret is gone or damaged.
    Lost,
}

/// What the last status and our other objects still tell of a state that is lost.
#[derive(Clone, Debug, Default)]
pub struct Remains {
    pub had_tls: bool,
    pub had_plaintext: bool,
    /// That of the client Service.
    pub port: Option<u16>,
    pub had_formed: bool,
    /// Fingerprints of the leaves that nodes showed, or were to show.
    pub leaves: Vec<String>,
    /// Those on which status and the ConfigMap agree, so that editing one of them adds no trust.
    pub roots: Vec<TrustedRoot>,
    pub image: String,
}

/// The operator's own password and client certificate, by their hashes.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// False if they were made in this pass and are not in their Secret yet.
    pub stored: bool,
    pub password: String,
    pub certificate: String,
}

/// Checked material.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offer {
    pub identity: Identity,
    pub roots: Vec<Root>,
    pub peer_roots: Vec<Root>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    /// [`Settings::config_id`] or [`Settings::user_id`].
    pub subject: String,
    /// The node took it, and then let no new connection in.
    pub locked_out: bool,
    /// Another pod, on another image, may accept it.
    pub pod_uid: String,
    pub note: Note,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Issuance {
    /// Whether cert-manager's CRDs exist.
    pub installed: bool,
    pub issuer: IssuerState,
    /// Changes when the issuer's CA may have. `Err` says why that cannot be seen.
    pub issuer_version: Option<Result<String, String>>,
    pub certificate: Option<Certificate>,
    /// A hash of the CA and intermediates in the issued Secret.
    pub issued_ca: Option<String>,
    pub check: Option<IssuerCheck>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum IssuerState {
    /// Ready, or not ours to read.
    #[default]
    NoKnownFault,
    Missing,
    NotReady(String),
}

#[derive(Clone, Debug, Default)]
pub struct Certificate {
    pub name: String,
    pub uid: String,
    pub status: CertificateStatus,
    /// cert-manager has not yet found its latest spec fulfilled.
    pub unanswered: bool,
    /// The request for the next revision.
    pub request: Option<Request>,
    pub reissued_for: Option<String>,
    /// Its Secret exists, and would outlive it.
    pub secret_is_unowned: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub name: String,
    pub created: Timestamp,
    pub conditions: Vec<Condition>,
}

/// A throwaway request, sent to learn which CA the issuer has now.
#[derive(Clone, Debug, Default)]
pub struct IssuerCheck {
    pub version: String,
    pub request: Request,
    /// Comparable with `issued_ca`, once signed.
    pub ca: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ClientCertificate {
    pub user: String,
    /// The Secret that holds our copy.
    pub secret: String,
    /// Whether the spec still asks for it.
    pub wanted: bool,
    pub copy_exists: bool,
    pub certificate: Option<Certificate>,
    pub issued: Option<Leaf>,
    pub copied: Option<Leaf>,
}

#[derive(Clone, Debug, Default)]
pub struct Shard {
    pub index: u32,
    pub workload: Option<Workload>,
    /// By ordinal, with no gap. Pods that are leaving come last.
    pub members: Vec<Member>,
}

/// A shard's StatefulSet.
#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub size: u32,
    /// The hash of the spec fields that its template was made from.
    pub pod_inputs: String,
    /// Its metadata or its retention of volumes differs from the spec.
    pub outdated: bool,
    /// Kubernetes has seen its latest change, so its pods' `template_current` can be believed.
    pub observed: bool,
    /// Its claims, if they ask for another storage class than the spec does.
    pub claims_of_other_class: Option<Claims>,
    /// Its exporter logs in by the padded name.
    pub has_padded_exporter: bool,
}

/// Volume claims, by the names of their pods.
#[derive(Clone, Debug, Default)]
pub struct Claims {
    pub bound: Vec<String>,
    pub unbound: Vec<String>,
}

/// What Kubernetes says in a Warning event, of a pod that has been missing or starting for a while.
#[derive(Clone, Debug, PartialEq)]
pub enum Hindrance {
    /// Its StatefulSet may not create it.
    Refused(String),
    /// Its claim gets no volume.
    NoVolume(String),
    CannotStart(String),
}

/// A place in a shard, whether or not a pod fills it.
#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub shard: u32,
    pub ordinal: u32,
    pub pod: Option<Pod>,
    /// Why it did not answer, if it did not. Unknown never counts as safe.
    pub node: Result<Node, String>,
    pub dns: Dns,
    /// Its volume claim asks for less than the spec.
    pub claim_too_small: bool,
    pub has_bound_claim: bool,
    pub hindrance: Option<Hindrance>,
}

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub uid: String,
    pub ip: Option<IpAddr>,
    /// When the server's container started, if it is running.
    pub running_since: Option<Timestamp>,
    /// `None` while it is Ready.
    pub unready_since: Option<Timestamp>,
    /// Services send it clients. One whose sidecar fails is not in service, even where it counts as Ready.
    pub is_in_service: bool,
    /// When its grace period ends, if it is being deleted.
    pub deletion_deadline: Option<Timestamp>,
    pub template_current: bool,
    /// The hash of the current template, if it has an earlier one that differs only in `spec.metadata`.
    pub due_hash: Option<String>,
    /// Its Kubernetes node is cordoned, or an autoscaler is about to remove it.
    pub draining: bool,
    /// That of the server's container, in bytes.
    pub memory_limit: Option<u64>,
    /// Why it cannot be scheduled or started.
    pub trouble: Option<String>,
    pub mount: Option<MountRefresh>,
}

/// The last time that kubelet was prompted to refresh the serving files, and for which of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MountRefresh {
    pub revision: String,
    pub at: Timestamp,
}

/// Whether a pod's name gives its address. Asked only of nodes that started lately.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Dns {
    #[default]
    Unknown,
    Fresh,
    Stale {
        ttl: SignedDuration,
    },
}

/// After this long, a name that is still wrong will not be mended by waiting.
pub const DNS_PATIENCE: SignedDuration = SignedDuration::from_mins(2);

/// A pod that has just been made often cannot be scheduled or reached for a moment.
pub const SETTLING: SignedDuration = SignedDuration::from_secs(10);

/// Why a member did not answer, if it is likely to be full.
pub const TURNS_AWAY: &str =
    "it closes new connections at once, as Valkey does when it has reached maxclients";

impl Remains {
    /// The ports on which nodes may listen. A switch may have been under way, or the spec changed since.
    pub fn transports(&self, wanted: Transport) -> Vec<Transport> {
        let tls_ports = self.port.into_iter().chain([CLIENT_PORT]);
        let tls = tls_ports.map(|tls_port| Transport {
            tls_port,
            ..Transport::default()
        });
        let plaintext = self.had_plaintext.then_some(Transport {
            plain_port: CLIENT_PORT,
            ..Transport::default()
        });
        let shown = tls
            .filter(|_| self.had_tls || !self.leaves.is_empty())
            .chain(plaintext);
        [wanted].into_iter().chain(shown).collect()
    }
}

impl Snapshot {
    pub fn knowledge(&self) -> Knowledge {
        let has_started =
            self.shards.iter().any(|shard| shard.workload.is_some()) || self.nodes().next().is_some();
        match self.state.transport {
            None if has_started => Knowledge::Lost,
            None => Knowledge::New,
            Some(transport) if transport.has_tls() && self.state.identity.is_none() => Knowledge::Lost,
            Some(_) => Knowledge::Known,
        }
    }

    /// All that the spec asks of running nodes, or the first fault in it.
    pub fn settings(&self) -> Result<Settings, Note> {
        let config = self.spec.config.as_ref().map_err(Note::clone)?.live.clone();
        let users = self
            .users
            .iter()
            .map(|(name, rules)| Ok((name.clone(), rules.clone()?)));
        Ok(Settings {
            config,
            users: users.collect::<Result<_, Note>>()?,
        })
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.shards.iter().flat_map(|shard| &shard.members)
    }

    /// The members that answered.
    pub fn nodes(&self) -> impl Iterator<Item = (&Member, &Node)> {
        self.shards.iter().flat_map(Shard::nodes)
    }

    pub fn member(&self, pod: &str) -> Option<&Member> {
        let (shard, ordinal) = self.spec.names.place_of(pod)?;
        self.shards.get(shard as usize)?.members.get(ordinal as usize)
    }

    pub fn valid_offer(&self) -> Option<&Offer> {
        self.offer.as_ref()?.as_ref().ok()
    }

    /// The leaves that nodes showed in this pass.
    pub fn served(&self) -> impl Iterator<Item = &Served> {
        self.nodes().filter_map(|(_, node)| node.served.as_ref())
    }

    /// Of those, the one that was deployed first. Where that is not known, the first to expire.
    pub fn oldest_served(&self, state: &StoredState) -> Option<&Served> {
        let age = |served: &&Served| {
            state
                .deployed
                .iter()
                .position(|known| *known == served.fingerprint)
        };
        self.served()
            .max_by_key(|served| (age(served).unwrap_or(usize::MAX), Reverse(served.not_after)))
    }

    /// Replicas use the padded name for as long as every node takes it, since an earlier release knows no other.
    pub fn replicates_by_secret_name(&self, state: &StoredState) -> bool {
        self.nodes()
            .any(|(_, node)| naming(state, node) == Naming::Secret)
    }
}

/// The names under which a node is to have the internal users.
pub fn naming(state: &StoredState, node: &Node) -> Naming {
    match (state.hides_users, node.version.cuts_names()) {
        (false, _) => Naming::Padded,
        (true, true) => Naming::Both,
        (true, false) => Naming::Secret,
    }
}

impl Shard {
    pub fn size(&self) -> u32 {
        self.workload.as_ref().map_or(0, |workload| workload.size)
    }

    /// The members that the StatefulSet keeps.
    pub fn staying(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().take(self.size() as usize)
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&Member, &Node)> {
        self.members
            .iter()
            .filter_map(|member| Some((member, member.node.as_ref().ok()?)))
    }
}

impl Member {
    /// A server may be running here that did not answer.
    pub fn is_silent(&self) -> bool {
        self.node.is_err() && self.pod.as_ref().is_some_and(|pod| pod.running_since.is_some())
    }

    pub fn is_ready(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.unready_since.is_none())
    }

    pub fn is_terminating(&self) -> bool {
        self.pod
            .as_ref()
            .is_some_and(|pod| pod.deletion_deadline.is_some())
    }

    pub fn uid(&self) -> &str {
        self.pod.as_ref().map_or("", |pod| &pod.uid)
    }

    pub fn trouble(&self) -> Option<&str> {
        self.pod.as_ref()?.trouble.as_deref()
    }

    /// Whether its pod cannot be made or started, and has been given time for it.
    pub fn is_failing(&self, now: Timestamp) -> bool {
        let unready_since = self.pod.as_ref().and_then(|pod| pod.unready_since);
        let has_had_time = unready_since.is_some_and(|since| now.duration_since(since) > SETTLING);
        self.hindrance.is_some() || (self.trouble().is_some() && has_had_time)
    }

    pub fn started_lately(&self, now: Timestamp) -> bool {
        self.pod
            .as_ref()
            .and_then(|pod| pod.running_since)
            .is_some_and(|since| now.duration_since(since) < DNS_PATIENCE)
    }
}

impl Certificate {
    pub fn is_issuing(&self) -> bool {
        self.status.condition("Issuing").is_some_and(Condition::is_true)
    }
}
