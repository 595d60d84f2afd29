//! Every object name, label, annotation, port and DNS name.

use crate::api::ResourceKind;
use crate::model::digest;

pub const OPERATOR: &str = "valkey-tls-operator";

/// The name of a ValkeyCluster. Released selectors match it, so no other kind's objects carry it.
pub const CLUSTER_LABEL: &str = "valkey.io/cluster";
/// The name and the kind of a Valkey or a ValkeyPool.
pub const INSTANCE_LABEL: &str = "valkey.io/instance";
pub const KIND_LABEL: &str = "valkey.io/kind";
/// Kubernetes puts it on each pod of a StatefulSet.
pub const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
pub const SHARD_LABEL: &str = "valkey.io/shard-index";
pub const ROLE_LABEL: &str = "valkey.io/role";
/// On a Certificate: the oldest of its revisions that is in use, and where its rollout stands.
pub const SERVED_REVISION_LABEL: &str = "valkey.io/served-revision";
pub const ROLLOUT_LABEL: &str = "valkey.io/rollout";
/// On a pod: Kubernetes' hash of the template that it was made from.
pub const TEMPLATE_HASH_LABEL: &str = "controller-revision-hash";
/// On a Job and its pod: the name of their resource. They lack its other labels, which Services select.
pub const JOB_OF_LABEL: &str = "valkey.io/job-of";
/// On a ValkeyBackup that a schedule made.
pub const SCHEDULED_LABEL: &str = "valkey.io/scheduled";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";

/// On a resource: any new value asks for one ordered restart.
pub const RESTART_REQUESTED: &str = "valkey.io/restart-requested";
/// On a resource: the time that a DataLost condition names, to clear it.
pub const ACKNOWLEDGE_DATA_LOSS: &str = "valkey.io/acknowledge-data-loss";
/// On a resource: the present time asks for a switchover in every shard. A space and an index ask it of one.
pub const SWITCHOVER_REQUESTED: &str = "valkey.io/switchover-requested";
/// On a resource: asks for a new generated password. See [`crate::model::password_request`].
pub const PASSWORD_REQUESTED: &str = "valkey.io/password-requested";
/// On a resource with `approval: Manual`: the fingerprint of the root that nodes may now serve under.
pub const APPROVE_ROOT: &str = "valkey.io/approve-root";
/// On anybody's ConfigMap: `<namespace>/<name>` of the resource whose CA it is to hold.
pub const INJECT_CA_FROM: &str = "valkey.io/inject-ca-from";
/// On anybody's Secret: `<namespace>/<name>/<user>` of the login that it is to hold.
pub const INJECT_USER_FROM: &str = "valkey.io/inject-user-from";
/// On such a Secret: the keys that we wrote, so that only those are taken back.
pub const INJECTED_KEYS: &str = "valkey.io/injected-keys";
/// On a ValkeyPool: the token from status that lets a scale-in delete keys.
pub const DISCARD_SHARDS: &str = "valkey.io/discard-shards";
/// On a StatefulSet: which of its pods the operator has made the primary.
pub const APPOINTMENT: &str = "valkey.io/appointment";
/// On a client Service: since when it selects its present pod.
pub const ROUTED_AT: &str = "valkey.io/routed-at";
/// On a StatefulSet: a hash of the spec fields that its pod template was made from.
pub const POD_INPUTS: &str = "valkey.io/pod-inputs";
/// On a StatefulSet: a digest of its template, and the hashes of earlier ones that differ only in `spec.metadata`.
pub const SAME_TEMPLATES: &str = "valkey.io/same-templates";
/// On a pod: changing it makes kubelet refresh the serving Secret's mount at once.
pub const MOUNT_REFRESHED: &str = "valkey.io/mount-refreshed";
/// On our objects: a hash of what we last applied, which reveals fields that we no longer want.
pub const RENDERED: &str = "valkey.io/rendered";
/// On a Certificate: the cause for which we last asked for a reissue.
pub const REISSUED_FOR: &str = "valkey.io/reissued-for";
/// On a Service: the name that external-dns gives its address.
pub const EXTERNAL_DNS_HOSTNAME: &str = "external-dns.alpha.kubernetes.io/hostname";
/// On a throwaway CertificateRequest: the version of the issuer that it checks.
pub const ISSUER_VERSION: &str = "valkey.io/issuer-version";

/// On the pod of a Job that follows a source: it is to catch up, and end.
pub const CUT_OVER: &str = "valkey.io/cut-over";

/// The admission policy that enforces `deletionProtection`, and its binding.
pub const DELETION_POLICY: &str = "deletion-protection.valkey.io";

pub const CLIENT_PORT: u16 = 6379;
pub const BUS_PORT: u16 = 16379;
/// Opened for an instant to make a plaintext node load its TLS files.
pub const SCRATCH_PORT: u16 = 16380;
pub const EXPORTER_PORT: u16 = 9121;
pub const SENTINEL_PORT: u16 = 26379;
/// Where a Sentinel's pod answers with outside names.
pub const OUTWARD_SENTINEL_PORT: u16 = 26380;

pub const SERVER_CONTAINER: &str = "server";
pub const EXPORTER_CONTAINER: &str = "metrics-exporter";
pub const JOB_CONTAINER: &str = "job";
/// The volume with a server's files, and the template of its claim.
pub const DATA_VOLUME: &str = "data";
/// The name of a Sentinel's container, and its role.
pub const SENTINEL: &str = "sentinel";
pub const SERVING_MOUNT: &str = "/etc/valkey";

pub const CA_KEY: &str = "ca.crt";
pub const STATE_KEY: &str = "state.json";
/// A copy of the operator's present and former passwords, so that losing its own Secret locks nobody out.
pub const PASSWORDS_KEY: &str = "operator-passwords.json";
pub const EXPORTER_PASSWORD_KEY: &str = "exporter-password";
pub const EXPORTER_USER_KEY: &str = "exporter-user";
/// The password that is generated for `default`.
pub const DEFAULT_PASSWORD_KEY: &str = "default-password";
pub const PASSWORD_KEY: &str = "password";
pub const USERNAME_KEY: &str = "username";
/// What the passwords of a resource's Sentinels are made from.
pub const SENTINEL_SEED_KEY: &str = "sentinel-seed";
/// What a client needs of them. Spring would take keys with a dot, and then ask them with no password.
pub const SENTINEL_PASSWORD_KEY: &str = "sentinel-password";
pub const SENTINEL_NODES_KEY: &str = "sentinel-nodes";
pub const SENTINEL_NAMES_KEY: &str = "sentinel-names";
/// All that a login may bring to a Secret.
pub const LOGIN_KEYS: [&str; 12] = [
    SENTINEL_PASSWORD_KEY,
    SENTINEL_NODES_KEY,
    SENTINEL_NAMES_KEY,
    USERNAME_KEY,
    PASSWORD_KEY,
    "host",
    "port",
    "uri",
    "shards",
    CA_KEY,
    "tls.crt",
    "tls.key",
];
/// A copy of users' generated passwords, so that a Secret that is deleted comes back the same.
pub const GENERATED_PASSWORDS_KEY: &str = "generated-passwords.json";

/// Which of a resource's two issuers is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signer {
    /// `issuerRef` signs what nodes show.
    Server,
    /// `internalCA` signs what is shown to nodes.
    Internal,
}

impl Signer {
    pub const ALL: [Signer; 2] = [Signer::Server, Signer::Internal];
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    pub kind: ResourceKind,
    /// The resource's own name, whatever its kind.
    pub cluster: String,
    pub namespace: String,
    pub domain: String,
}

impl Names {
    fn suffixed(&self, suffix: impl std::fmt::Display) -> String {
        format!("valkey-{}-{suffix}", self.cluster)
    }

    pub fn headless_service(&self) -> String {
        format!("valkey-{}", self.cluster)
    }

    /// The label that holds the resource's name, and the others that tell its objects from any other's.
    pub fn identifying_labels(&self) -> Vec<(&'static str, String)> {
        let mut labels = vec![(MANAGED_BY_LABEL, OPERATOR.to_owned())];
        match self.kind {
            ResourceKind::ValkeyCluster => labels.push((CLUSTER_LABEL, self.cluster.clone())),
            kind => labels.extend([
                (INSTANCE_LABEL, self.cluster.clone()),
                (KIND_LABEL, kind.to_string()),
            ]),
        }
        labels
    }

    /// Those labels, as `kubectl -l` takes them.
    pub fn label_selector(&self) -> String {
        let labels = self.identifying_labels().into_iter();
        let terms: Vec<String> = labels.map(|(key, value)| format!("{key}={value}")).collect();
        terms.join(",")
    }

    /// Of a pool, that of its first shard.
    pub fn client_service(&self) -> String {
        self.client_service_of(0)
    }

    /// Where clients reach a shard. All shards of a cluster share one.
    pub fn client_service_of(&self, shard: u32) -> String {
        match self.kind {
            ResourceKind::ValkeyCluster => self.suffixed("client"),
            ResourceKind::Valkey | ResourceKind::ValkeyPool => format!("{}-client", self.shard(shard)),
        }
    }

    /// A cluster has none.
    pub fn replicas_service_of(&self, shard: u32) -> String {
        format!("{}-replicas", self.shard(shard))
    }

    /// Every Service for the clients of this many shards.
    pub fn services_for_clients(&self, shards: u32) -> Vec<String> {
        if self.kind.is_cluster() {
            return vec![self.client_service()];
        }
        (0..shards)
            .flat_map(|shard| [self.client_service_of(shard), self.replicas_service_of(shard)])
            .collect()
    }

    /// Whether names have a shard's index in them. Those of a Valkey, with its one shard, do not.
    pub fn has_shards(&self) -> bool {
        self.kind != ResourceKind::Valkey
    }

    /// A shard's StatefulSet and its disruption budget.
    pub fn shard(&self, shard: u32) -> String {
        if self.has_shards() {
            self.suffixed(shard)
        } else {
            self.headless_service()
        }
    }

    pub fn pod(&self, shard: u32, ordinal: u32) -> String {
        format!("{}-{ordinal}", self.shard(shard))
    }

    /// The shard and ordinal of one of this resource's pods.
    pub fn place_of(&self, pod: &str) -> Option<(u32, u32)> {
        let place = pod
            .strip_prefix("valkey-")?
            .strip_prefix(&self.cluster)?
            .strip_prefix('-')?;
        let (shard, ordinal) = if self.has_shards() {
            place.split_once('-')?
        } else {
            ("0", place)
        };
        Some((shard.parse().ok()?, ordinal.parse().ok()?))
    }

    /// The Sentinels' StatefulSet, Service, budget and Secret.
    pub fn sentinels(&self) -> String {
        self.suffixed(SENTINEL)
    }

    pub fn sentinel_pod(&self, ordinal: u32) -> String {
        format!("{}-{ordinal}", self.sentinels())
    }

    /// The ordinal of one of this resource's Sentinels.
    pub fn place_of_sentinel(&self, pod: &str) -> Option<u32> {
        pod.strip_prefix(&self.sentinels())?
            .strip_prefix('-')?
            .parse()
            .ok()
    }

    /// It follows from the name, so a new pod takes its predecessor's entry in the others' lists.
    pub fn sentinel_id(&self, pod: &str) -> String {
        format!("{:.40}", digest::sha256(self.pod_host(pod)))
    }

    /// What Sentinels and their clients call a shard.
    pub fn monitored(&self, shard: u32) -> String {
        if self.has_shards() {
            format!("{}-{shard}", self.cluster)
        } else {
            self.cluster.clone()
        }
    }

    /// The Certificate and its Secret.
    pub fn certificate(&self) -> String {
        self.suffixed("tls")
    }

    /// A user's Certificate and its Secret. User names need not be DNS labels, hence the hash.
    pub fn user_certificate(&self, user: &str) -> String {
        self.suffixed(format_args!("user-{}", digest::short(&user)))
    }

    pub fn issuer_check(&self) -> String {
        self.suffixed("ca-check")
    }

    /// The Certificate that nodes present to each other, and its Secret.
    pub fn peer_certificate(&self) -> String {
        self.suffixed("peer")
    }

    /// The nodes' Certificate from this issuer.
    pub fn certificate_from(&self, signer: Signer) -> String {
        match signer {
            Signer::Server => self.certificate(),
            Signer::Internal => self.peer_certificate(),
        }
    }

    pub fn check_of(&self, signer: Signer) -> String {
        match signer {
            Signer::Server => self.issuer_check(),
            Signer::Internal => self.suffixed("peer-check"),
        }
    }

    /// The managed CA's Certificate, its Secret, and the Issuer that signs with it.
    pub fn internal_ca(&self) -> String {
        self.suffixed("internal-ca")
    }

    /// The Issuer of the managed CA's own certificate.
    pub fn self_signed_issuer(&self) -> String {
        self.suffixed("self-signed")
    }

    pub fn serving_secret(&self) -> String {
        self.suffixed("serving")
    }

    pub fn operator_secret(&self) -> String {
        self.suffixed("operator")
    }

    /// What the Job that runs is to do, and its login.
    pub fn job_secret(&self) -> String {
        self.suffixed("job")
    }

    /// The Job of the ValkeyBackup with this UID.
    pub fn backup_job(&self, uid: &str) -> String {
        self.suffixed(format_args!("backup-{:.8}", digest::sha256(uid)))
    }

    /// The Job of an attempt, begun at this time, to load the first data.
    pub fn load_job(&self, at: jiff::Timestamp) -> String {
        self.suffixed(format_args!("load-{:.8}", digest::sha256(at.to_string())))
    }

    pub fn binding_secret(&self) -> String {
        self.suffixed("binding")
    }

    pub fn ca_config_map(&self) -> String {
        self.suffixed("ca")
    }

    /// The full DNS name of a Service, or of something below one.
    pub fn host(&self, name: &str) -> String {
        format!("{name}.{}.svc.{}", self.namespace, self.domain)
    }

    /// The name that redirects and Sentinels give for a pod.
    pub fn pod_host(&self, pod: &str) -> String {
        self.host(&format!("{pod}.{}", self.headless_service()))
    }
}

pub fn claim_of(pod: &str) -> String {
    format!("{DATA_VOLUME}-{pod}")
}

/// The ACL users that the operator keeps for itself.
#[derive(Clone, Copy, Debug)]
pub enum InternalUser {
    Operator,
    Replication,
    Exporter,
    Probe,
    Resume,
    Starter,
    Sentinel,
    Minder,
    Job,
}

impl InternalUser {
    /// Its padded name. Up to 9.1.1, Valkey logs a client in by the first 255 bytes of its certificate's
    /// common name, so no certificate can name a user of 256.
    pub fn name(self) -> String {
        let stem = match self {
            Self::Operator => "_operator",
            Self::Replication => "_replication",
            Self::Exporter => "_exporter",
            Self::Probe => "_probe",
            Self::Resume => "_resume",
            Self::Starter => "_starter",
            Self::Sentinel => "_sentinel",
            Self::Minder => "_minder",
            Self::Job => "_job",
        };
        // A pass asks for these often, and `format!` pads a character at a time.
        [stem, &".".repeat(256 - stem.len())].concat()
    }

    /// A name that nobody can ask a CA for without this user's password.
    pub fn secret_name(self, password: &str) -> String {
        format!(
            "{}{:.32}-",
            self.name(),
            digest::sha256(format!("name {password}"))
        )
    }

    /// Whether a node's user is this one, under any of its names.
    pub fn is(self, user: &str) -> bool {
        user.starts_with(&self.name())
    }
}

/// The names under which a node has the internal users.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    Padded,
    /// Newer nodes log in by the secret names, and an earlier release of the operator by the padded ones.
    Both,
    Secret,
}

impl Naming {
    pub fn names_of(self, user: InternalUser, password: &str) -> Vec<String> {
        let padded = (self != Naming::Secret).then(|| user.name());
        padded
            .into_iter()
            .chain((self != Naming::Padded).then(|| user.secret_name(password)))
            .collect()
    }
}

/// The shard that a replication user is for.
pub fn shard_of_replication_user(user: &str) -> Option<u32> {
    user.strip_prefix(&InternalUser::Replication.name())?
        .rsplit('-')
        .next()?
        .parse()
        .ok()
}

/// Replicas reconnect by address, so each shard has a user of its own: a node of another shard that took
/// a dead primary's address must turn its replicas away.
pub fn replication_user(shard: impl std::fmt::Display) -> String {
    format!("{}{shard}", InternalUser::Replication.name())
}

/// A setting of Valkey's that `CONFIG GET *` does not list. 0 is half of `cluster-node-timeout`.
pub const PING_INTERVAL: &str = "cluster-ping-interval";

/// A disabled ACL user in which each node records the settings and users that it was given.
pub const RECORD_USER: &str = "_applied";

/// The start of the name of a disabled ACL user that marks a held primary. The time of its volume's data follows.
pub const HELD_USER: &str = "_held-";

/// The start of the name of a disabled ACL user on a node whose volume was last a primary's. Since when follows.
pub const LED_USER: &str = "_led-";

/// A disabled ACL user on a node that may have replicas. The next server in its pod does not start as a primary.
pub const REPLICATED_USER: &str = "_replicated";

/// The start of the name of a disabled ACL user on a node that started with data. The time of that data follows.
pub const VOLUME_USER: &str = "_volume-";
