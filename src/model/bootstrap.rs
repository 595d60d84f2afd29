//! How far a resource has come with loading its first data.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StoredBootstrap {
    /// From then on nothing is loaded, whatever the spec says.
    pub has_ended: bool,
    pub loaded: Loaded,
    pub keys: Option<u64>,
    pub attempt: Option<Attempt>,
    pub setback: Option<Setback>,
    /// In a row, under the same spec. One that had followed its source only briefly counts too.
    pub failures: u32,
}

/// How much of the source a Job may have put on the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loaded {
    /// So any key that they hold is from a retained volume, and is not ours to delete.
    #[default]
    Nothing,
    Part,
    /// All that a followed server had at some moment.
    Whole,
}

/// One Job. It is stored before the Job is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Attempt {
    pub job: String,
    /// A digest of `spec.bootstrap`.
    pub source: String,
    pub follows: bool,
    /// A digest of the processes that it writes to. Any other may lack keys.
    pub primaries: String,
    pub loaded_before: Loaded,
    pub has_seen_job: bool,
}

/// Why the last attempt failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Setback {
    pub cause: String,
    pub at: Timestamp,
    /// That of the resource. An edit is tried at once.
    pub generation: i64,
}

/// What the users of the spec may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Admission {
    #[default]
    Open,
    ReadOnly,
    Closed,
}

impl StoredBootstrap {
    pub fn admission(&self) -> Admission {
        match self.loaded {
            _ if self.has_ended => Admission::Open,
            Loaded::Whole => Admission::ReadOnly,
            Loaded::Nothing | Loaded::Part => Admission::Closed,
        }
    }
}

impl Admission {
    /// The ACL rules that go after a user's own. A selector would grant what they take away, and `off` alone leaves
    /// an open connection its rights.
    pub fn rules(self) -> &'static [&'static str] {
        match self {
            Admission::Open => &[],
            Admission::ReadOnly => &["clearselectors", "-@write"],
            Admission::Closed => &["off", "clearselectors", "-@all"],
        }
    }
}
