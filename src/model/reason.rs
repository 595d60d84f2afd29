//! Every reason that a condition, an event or a metric can give. `docs/troubleshooting.md` explains each.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($($name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Reason { $($name),* }

        impl Reason {
            pub const ALL: &[Reason] = &[$(Reason::$name),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Reason::$name => stringify!($name)),* }
            }
        }
    };
}

reasons! {
    // All is well.
    Serving CertificateValid TLSDisabled Settled Healthy
    // The resource, and the API server.
    InvalidSpec NameConflict Forbidden ApiError StateLost StateRebuilt
    // TLS material.
    SecretMissing KeysMissing InvalidPEM EncryptedKey KeyMismatch WeakKey CertificateExpired
    CertificateNotYetValid UntrustedCertificate NoRoot WrongKeyUsage MaterialTooLarge
    NamesMissing ExpiringSoon TLSSpecRemoved PlaintextAllowed
    // Issuance.
    CertManagerMissing IssuerNotFound IssuerNotReady RequestNotApproved RequestDenied
    IssuanceFailed Issuing RenewalOverdue ReissueRequested ReissueDelayed
    // Rotation.
    AddingTrust AwaitingClients ReplacingLeaves RetiringTrust RootsReplacedAtOnce SwitchingTransport
    Restarting FailingOver Reloading ReloadedInPlace ReloadFailed RotationComplete AwaitingDNS AwaitingShard
    Paused OutsideWindow Queued MountStale
    // The cluster.
    AwaitingCertificate Forming Joining SlotsUnserved NodeUnavailable PodFailing PrimaryLost
    PodReplaced CommandFailed DataLost TemporaryReplica UpdatingWorkloads Scaling MigratingSlots MigrationFailed ScaleInRefused
    GrowingVolume VolumeNotGrown ComparingCopies FailedOver NoEndpoints ClientsRefused WritesRefused SyncOutrun
    PodRefused VolumeUnbound Stalled NoPrimary SwitchoverRefused
    // Sentinel.
    UpdatingSentinels AwaitingSentinels NoQuorum
    // Access from outside.
    Exposing AwaitingAddress ExposureRefused GatewayMissing RouteRefused
    // Backups, and the life of the data.
    BackingUp BackupCompleted BackupFailed AwaitingJob Restoring Restored RestoreFailed Following SourceLost CutOver
    Hibernating Hibernated Waking
    // Warnings.
    DeletionUnprotected
    QuorumAtRisk
    MaxmemoryUnset MaxmemoryAboveLimit VolumesKeepNothing UserCannotFindSlots FieldIgnored ValkeyVulnerable
    ExporterLockedOut NoLoginNeeded SharedIssuerAdmitsClients IssuerCheckUnanswered InjectionRefused InjectionFailed
    // Settings and users.
    ApplyingSettings SettingRejected UserSecretMissing ClientCertificatePending RotatingPassword PasswordRotated
    PasswordRequestRefused
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A reason, and a sentence for the person who reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    /// Whether an event with this reason is a Warning.
    pub fn is_warning(self) -> bool {
        use Reason::*;
        !matches!(
            self,
            Serving
                | CertificateValid
                | TLSDisabled
                | Settled
                | Healthy
                | Issuing
                | ReissueRequested
                | AddingTrust
                | AwaitingClients
                | ReplacingLeaves
                | RetiringTrust
                | SwitchingTransport
                | Restarting
                | FailingOver
                | Reloading
                | ReloadedInPlace
                | RotationComplete
                | AwaitingDNS
                | AwaitingShard
                | Paused
                | OutsideWindow
                | Queued
                | AwaitingCertificate
                | Forming
                | Joining
                | TemporaryReplica
                | UpdatingWorkloads
                | Scaling
                | MigratingSlots
                | GrowingVolume
                | ComparingCopies
                | StateRebuilt
                | ApplyingSettings
                | ClientCertificatePending
                | RotatingPassword
                | PasswordRotated
                | UpdatingSentinels
                | AwaitingSentinels
                | Exposing
                | AwaitingAddress
                | BackingUp
                | BackupCompleted
                | AwaitingJob
                | Restoring
                | Restored
                | CutOver
                | Hibernating
                | Hibernated
                | Waking
        )
    }

    pub fn note(self, message: impl Into<String>) -> Note {
        Note {
            reason: self,
            message: message.into(),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
