//! All that one pass knows, the time included. It holds no key.

mod issuance;
mod jobs;
mod offer;
mod outside;
mod reach;
mod receivers;
mod sentinels;
mod shards;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

pub use self::issuance::*;
pub use self::jobs::*;
pub use self::offer::Offer;
pub use self::outside::*;
pub use self::receivers::*;
pub use self::sentinels::*;
pub use self::shards::*;
use super::fleet::Ticket;
use super::history::History;
use super::{Assessment, Place, Topology};
use crate::api::BootstrapPhase;
use crate::model::bootstrap::Admission;
use crate::model::generated::Generated;
use crate::model::names::{CLIENT_PORT, Naming, Signer};
use crate::model::node::{Node, Served};
use crate::model::reason::Note;
use crate::model::state::{Settings, StoredState, TrustedRoot};
use crate::model::wire::Transport;
use crate::spec::Spec;
pub use crate::spec::credentials::Credentials;
use crate::spec::generated::Shown;
use crate::spec::material::Refusal;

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
    /// `None` without an `internalCA`.
    pub internal_issuance: Option<Issuance>,
    pub clients: Vec<ClientCertificate>,
    pub passwords: Passwords,
    pub receivers: Receivers,
    /// The size as PEM of each root and each leaf with its key, by fingerprint or id.
    pub file_sizes: BTreeMap<String, usize>,
    /// Every user in the spec, with its complete rules or with what is wrong with it.
    pub users: BTreeMap<String, Result<Vec<String>, Note>>,
    /// What nodes have lately refused.
    pub rejections: Vec<Rejection>,
    /// By pod UID, since when every attempt to change its TLS settings has failed.
    pub failed_reloads: BTreeMap<String, Timestamp>,
    pub history: History,
    /// Its turn among all resources.
    pub ticket: Ticket,
    /// Why cert-manager's objects could not be read, if they could not. All that does not need them goes on.
    pub unread: Option<Note>,
    /// Those of `claims_to_drop` whose claims are still there.
    pub claims_left: BTreeSet<String>,
    /// By index, with no gap.
    pub shards: Vec<Shard>,
    pub sentinels: Sentinels,
    pub outside: Outside,
    pub jobs: Jobs,
    pub topology: Arc<dyn Topology>,
    /// Whether the operator may see which Kubernetes nodes are being drained.
    pub sees_drains: bool,
    pub deletion_policy: Policy,
}

/// Whether `deletionProtection` is enforced. It counts as present where that is off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    #[default]
    Present,
    Missing,
    Unseen,
}

/// The passwords that we hand out, by their hashes.
#[derive(Clone, Debug, Default)]
pub struct Passwords {
    /// The stored ones, brought in line with the spec. [`Snapshot::users`] has their rules.
    pub generated: Generated,
    /// By Secret of ours, the login that it holds.
    pub shown: BTreeMap<String, Shown>,
    /// By user, the first one in its `passwordSecret`, if other namespaces may ask for it.
    pub given: BTreeMap<String, String>,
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
    pub had_forward_secrecy: bool,
    /// Outside cluster mode: how many shards clients had been told of.
    pub listed_shards: u32,
    /// Fingerprints of the leaves that nodes showed, or were to show.
    pub leaves: Vec<String>,
    /// Those on which status and the ConfigMap agree, so that editing one of them adds no trust.
    pub roots: Vec<TrustedRoot>,
    pub image: String,
    pub clients: ClientLeftovers,
    pub bootstrap: Option<BootstrapPhase>,
}

/// What was made for users with a client certificate, whether or not the spec still has them.
#[derive(Clone, Debug, Default)]
pub struct ClientLeftovers {
    /// Those that have a Certificate.
    pub users: Vec<String>,
    /// By Secret, whose certificate it holds.
    pub copies: BTreeMap<String, String>,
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

    pub fn assess(&self) -> Box<dyn Assessment + '_> {
        self.topology.assess(self)
    }

    pub fn shard(&self, index: u32) -> Option<&Shard> {
        self.shards.get(index as usize)
    }

    /// `None` for a name that none of this resource's pods could have.
    pub fn place_of(&self, pod: &str) -> Option<Place> {
        let (shard, ordinal) = self.spec.names.place_of(pod)?;
        Some(Place { shard, ordinal })
    }

    /// A Sentinel too.
    pub fn member(&self, pod: &str) -> Option<&Member> {
        if let Some(ordinal) = self.spec.names.place_of_sentinel(pod) {
            return self.sentinels.members.get(ordinal as usize);
        }
        let place = self.place_of(pod)?;
        self.shard(place.shard)?.members.get(place.ordinal as usize)
    }

    /// Whether the spec gives a pod template that the shard's StatefulSet does not have.
    pub fn needs_new_template(&self, shard: &Shard) -> bool {
        let present = shard.workload.as_ref().map(|workload| &workload.pod_inputs);
        self.pod_inputs.is_some() && self.pod_inputs.as_ref() != present
    }

    pub fn issuance_of(&self, signer: Signer) -> Option<&Issuance> {
        match signer {
            Signer::Server => self.issuance.as_ref(),
            Signer::Internal => self.internal_issuance.as_ref(),
        }
    }

    /// Whether every node that answered has the settings and users of this state.
    pub fn all_have_settings_of(&self, state: &StoredState) -> bool {
        let revision = state.revision_of(&state.settings);
        self.nodes().all(|(_, node)| node.record.revision == revision)
    }

    /// What is copying keys now, and would fail if a node restarted, changed its role or moved keys.
    pub fn copying(&self) -> Option<String> {
        let is_following = self.state.admission() == Admission::ReadOnly;
        if let Some(backup) = self.jobs.running_backup() {
            Some(format!("backup {}", backup.name))
        } else if self.jobs.unread.is_some() {
            Some("a Job that cannot be read".into())
        } else if self.state.attempt().is_none() {
            None
        } else if !is_following {
            Some("the first data's load".into())
        } else {
            // Following may go on for days, so only its end is waited for.
            self.spec.bootstrap().is_none().then(|| "the cut-over".into())
        }
    }

    /// It hibernates, and its last pod has gone.
    pub fn is_asleep(&self) -> bool {
        self.state.hibernated_sizes.is_some() && self.holders().next().is_none()
    }

    pub fn valid_offer(&self) -> Option<&Offer> {
        self.offer.as_ref()?.as_ref().ok()
    }

    /// The leaves that nodes and Sentinels showed in this pass.
    pub fn served(&self) -> impl Iterator<Item = &Served> {
        self.answering_holders()
            .filter_map(|(_, node)| node.served.as_ref())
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
