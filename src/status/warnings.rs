//! What is worth knowing, though the cluster does what its spec asks.

use super::{Outcome, access, data, injections, issuance, logins, sentinels};
use crate::model::names::Naming;
use crate::model::node::MEMORY_PERCENT;
use crate::model::reason::{Note, Reason};
use crate::plan::Plan;
use crate::plan::snapshot::{Snapshot, naming};

const MOST_USERS_NAMED: usize = 3;
pub const MIB: u64 = 1 << 20;

pub fn all(s: &Snapshot, plan: &Plan, outcome: &Outcome) -> Vec<Note> {
    let mut notes = Vec::from_iter(vulnerable(s));
    notes.extend(unlimited_memory(s).or_else(|| memory_above_limit(s)));
    notes.extend(idle_volumes(s));
    notes.extend(data::warnings(s, plan));
    notes.extend(sentinels::quorum_at_risk(s));
    notes.extend(users_without_slots(s).filter(|_| s.spec.is_cluster()));
    notes.extend(locked_out_exporter(s, plan));
    notes.extend(s.spec.ignored.iter().cloned());
    notes.extend(access::no_login(&plan.state));
    notes.extend(access::shared_issuer(s));
    notes.extend(issuance::unanswered_checks(s));
    notes.extend(logins::refused_request(plan));
    notes.extend(injections::warnings(s, plan, outcome));
    notes
}

fn vulnerable(s: &Snapshot) -> Option<Note> {
    let (version, fix) = s
        .nodes()
        .filter_map(|(_, node)| Some((node.version, node.version.security_fix()?)))
        .min()?;
    Some(Reason::ValkeyVulnerable.note(format!(
        "Nodes run Valkey {version}, whose TLS handling allows remote code execution (CVE-2026-56684). \
         Set spec.image to {fix} or later."
    )))
}

/// For a cluster from before the default. Setting one unasked could evict keys or refuse writes.
fn unlimited_memory(s: &Snapshot) -> Option<Note> {
    if s.spec.config.as_ref().ok()?.live.contains_key("maxmemory") {
        return None;
    }
    let unlimited = s.nodes().filter(|(_, node)| node.memory.limit == 0);
    let limit = unlimited
        .filter_map(|(member, _)| member.pod.as_ref()?.memory_limit)
        .min()?;
    Some(Reason::MaxmemoryUnset.note(format!(
        "Pods have a memory limit and no maxmemory, so a full node is killed and evicts nothing. \
         Set config.maxmemory to {}mb, or to \"0\" if this is meant.",
        advised_maxmemory_mib(limit)
    )))
}

fn memory_above_limit(s: &Snapshot) -> Option<Note> {
    let limits = s
        .nodes()
        .filter_map(|(member, node)| Some((member.pod.as_ref()?.memory_limit?, node.memory.limit)));
    let (limit, maxmemory) = limits.filter(|(limit, maxmemory)| maxmemory >= limit).min()?;
    Some(Reason::MaxmemoryAboveLimit.note(format!(
        "maxmemory ({} MiB) is not below the pods' memory limit ({} MiB), so a full node is killed and \
         evicts nothing. Set config.maxmemory to {}mb, or raise resources.limits.memory.",
        maxmemory / MIB,
        limit / MIB,
        advised_maxmemory_mib(limit)
    )))
}

fn advised_maxmemory_mib(memory_limit: u64) -> u64 {
    memory_limit / 100 * MEMORY_PERCENT / MIB
}

fn idle_volumes(s: &Snapshot) -> Option<Note> {
    (s.spec.is_persistent() && !s.spec.volumes_keep_data()).then(|| {
        Reason::VolumesKeepNothing.note(
            "With appendonly \"no\" and no save, the volumes keep no key across a restart. \
             Remove config.appendonly, or set config.save.",
        )
    })
}

fn users_without_slots(s: &Snapshot) -> Option<Note> {
    let users = s.spec.each_user.iter().flatten();
    let names: Vec<String> = users
        .filter(|user| is_enabled(&user.rules) && !may_find_slots(&user.rules))
        .take(MOST_USERS_NAMED)
        .map(|user| format!("{:?}", user.name))
        .collect();
    (!names.is_empty()).then(|| {
        Reason::UserCannotFindSlots.note(format!(
            "A cluster client asks which node has which slots, and user {} may not. \
             Add cluster|slots and cluster|shards to its commands.allow.",
            names.join(", ")
        ))
    })
}

fn is_enabled(rules: &[String]) -> bool {
    rules.iter().any(|rule| rule == "on")
}

fn may_find_slots(rules: &[String]) -> bool {
    may_run(rules, "cluster|slots") || may_run(rules, "cluster|shards")
}

/// For a subcommand of `CLUSTER` whose only category is `@slow`. The last rule that covers it decides.
fn may_run(rules: &[String], subcommand: &str) -> bool {
    let covers = |what: &str| ["@all", "@slow", "cluster", subcommand].contains(&what);
    let mut is_allowed = false;
    for rule in rules {
        let rule = rule.trim_matches(['(', ')']).to_ascii_lowercase();
        if rule == "allcommands" || rule.strip_prefix('+').is_some_and(covers) {
            is_allowed = true;
        } else if rule == "nocommands" || rule == "reset" || rule.strip_prefix('-').is_some_and(covers) {
            is_allowed = false;
        }
    }
    is_allowed
}

/// Its login is in the pod template, and changing that unasked would restart every pod.
fn locked_out_exporter(s: &Snapshot, plan: &Plan) -> Option<Note> {
    let is_padded = s
        .shards
        .iter()
        .filter_map(|shard| shard.workload.as_ref())
        .any(|set| set.has_padded_exporter);
    (is_padded
        && s.nodes()
            .any(|(_, node)| naming(&plan.state, node) == Naming::Secret))
    .then(|| {
        Reason::ExporterLockedOut.note(format!(
            "Certificates are logins here, so the exporter's user has a new name, which running exporters \
             do not know. Run kubectl valkey restart {}.",
            s.spec.names.cluster
        ))
    })
}
