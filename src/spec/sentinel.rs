//! `spec.sentinel`, checked and with its defaults.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::invalid;
use crate::api::{self, FEWEST_SENTINELS, MOST_SENTINELS, Passthrough};
use crate::model::reason::Note;

pub const DOWN_AFTER: &str = "down-after-milliseconds";
pub const FAILOVER_TIMEOUT: &str = "failover-timeout";
/// The settings that Sentinel has for each primary. The others are of its process.
pub const OF_A_WATCH: [&str; 3] = [DOWN_AFTER, FAILOVER_TIMEOUT, "parallel-syncs"];

/// With the least value of each. A primary is pinged once a second, and the operator needs a connection too.
const NUMBERS: [(&str, i32); 6] = [
    (DOWN_AFTER, 1000),
    (FAILOVER_TIMEOUT, 1000),
    ("parallel-syncs", 1),
    ("maxclients", 100),
    ("timeout", 0),
    ("tcp-keepalive", 0),
];
const LOG_LEVEL: &str = "loglevel";
const LOG_LEVELS: [&str; 5] = ["debug", "verbose", "notice", "warning", "nothing"];

#[derive(Clone, Debug)]
pub struct Sentinel {
    pub replicas: u32,
    pub quorum: u32,
    /// Only numbers and known words get through, since Sentinel writes values into its file as they are.
    pub config: Result<BTreeMap<String, String>, Note>,
    pub resources: Option<Passthrough>,
}

impl Sentinel {
    pub(super) fn check(written: &api::Sentinel) -> Sentinel {
        let count = |written: Option<i32>| written.map(|count| count.max(1).unsigned_abs());
        let replicas = count(written.replicas)
            .unwrap_or(FEWEST_SENTINELS)
            .clamp(FEWEST_SENTINELS, MOST_SENTINELS);
        let settings = written.config.iter().flatten();
        Sentinel {
            replicas,
            quorum: count(written.quorum).unwrap_or(majority(replicas)).min(replicas),
            config: settings
                .map(|(name, value)| Ok((name.clone(), checked(name, value)?)))
                .collect(),
            resources: written.resources.clone(),
        }
    }

    /// How many Sentinels a failover takes.
    pub fn needed(&self) -> u32 {
        needed(self.quorum, self.replicas)
    }
}

/// A failover takes the quorum, and at least a majority of all Sentinels.
pub fn needed(quorum: u32, of: u32) -> u32 {
    quorum.max(majority(of))
}

pub fn majority(of: u32) -> u32 {
    of / 2 + 1
}

fn checked(name: &str, value: &IntOrString) -> Result<String, Note> {
    let text = match value {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => text.clone(),
    };
    let refused = |advice: String| {
        let name = name.escape_default().to_string();
        invalid(format!(
            "sentinel.config: \"{name:.60}\" {advice}. The Sentinels keep the settings that they had."
        ))
    };
    if name == LOG_LEVEL {
        let is_known = LOG_LEVELS.contains(&text.as_str());
        return is_known
            .then_some(text)
            .ok_or_else(|| refused(format!("must be one of {}", LOG_LEVELS.join(", "))));
    }
    let Some((_, least)) = NUMBERS.iter().find(|(known, _)| *known == name) else {
        let known = NUMBERS.map(|(name, _)| name).join(", ");
        return Err(refused(format!(
            "is not one of {known} and {LOG_LEVEL}; remove it"
        )));
    };
    let number = text.parse::<i32>().ok().filter(|number| number >= least);
    number
        .map(|number| number.to_string())
        .ok_or_else(|| refused(format!("must be a whole number from {least} to {}", i32::MAX)))
}
