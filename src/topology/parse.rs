//! Reads Valkey's replies.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Memory, Migration, Node, Peer, Record, Syncs, Version};
use crate::model::names::{
    HELD_USER, InternalUser, PING_INTERVAL, replication_user, shard_of_replication_user,
};
use crate::model::wire::Wire;

/// One node's answers, as text.
#[derive(Default)]
pub struct Replies {
    pub cluster_nodes: String,
    /// `INFO` and `CLUSTER INFO`.
    pub info: String,
    /// The error that `PING` gave, if any.
    pub ping_error: Option<String>,
    pub config: BTreeMap<String, String>,
    pub users: Vec<String>,
    /// `ACL GETUSER` of the record user.
    pub record: BTreeMap<String, String>,
    /// The node ids of each entry of `CLUSTER SHARDS`.
    pub shards: Vec<Vec<String>>,
    /// `CLUSTER GETSLOTMIGRATIONS`, newest first.
    pub migrations: Vec<BTreeMap<String, String>>,
}

/// `None` if the node does not list itself.
pub fn parse_node(replies: &Replies) -> Option<Node> {
    let (mut myself, mut peers) = (None, Vec::new());
    let groups: BTreeMap<&String, usize> = replies
        .shards
        .iter()
        .zip(1..)
        .flat_map(|(ids, group)| ids.iter().map(move |id| (id, group)))
        .collect();
    for (mut peer, is_myself) in replies.cluster_nodes.lines().filter_map(parse_peer) {
        peer.group = groups.get(&peer.id).copied().unwrap_or(0);
        if is_myself {
            myself = Some(peer)
        } else {
            peers.push(peer)
        }
    }
    let info: BTreeMap<&str, &str> = replies
        .info
        .lines()
        .filter_map(|line| line.trim_end().split_once(':'))
        .collect();
    let text = |field: &str| info.get(field).copied().unwrap_or_default();
    let number = |field: &str| text(field).parse::<u64>().unwrap_or(0);
    let keys_in = |line: &str| line.strip_prefix("keys=")?.split(',').next()?.parse::<u64>().ok();
    let link_up = text("master_link_status") == "up";
    let myself: Peer = myself?;
    let shard = myself
        .pod
        .as_ref()
        .and_then(|pod| pod.rsplit('-').nth(1)?.parse::<u32>().ok());
    let record = parse_record(&replies.record);
    // A user in the record is one that receives slots, and may not replicate.
    let may_replicate = |user: &String| {
        shard.is_some() && shard_of_replication_user(user) == shard && !record.users.contains(user)
    };
    let primary_user = replies.config.get("primaryuser");
    // The field is -1 until the link has been up once.
    let link_down_for = text("master_link_down_since_seconds").parse::<u32>().ok();
    let held = replies
        .users
        .iter()
        .find_map(|user| user.strip_prefix(HELD_USER)?.parse().ok());
    Some(Node {
        serves_replicas: replies.users.iter().any(may_replicate),
        replicates_by_secret_name: primary_user != shard.map(replication_user).as_ref(),
        internal_users: replies
            .users
            .iter()
            .filter(|user| user.starts_with('_'))
            .cloned()
            .collect(),
        version: Version::parse(text("valkey_version")).unwrap_or_default(),
        disk_error: replies
            .ping_error
            .clone()
            .filter(|error| error.starts_with("MISCONF")),
        syncs: Syncs {
            full: number("sync_full"),
            overruns: number("client_output_buffer_limit_disconnections"),
        },
        held_with_data_of: held.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        has_starter: replies.users.iter().any(|user| InternalUser::Starter.is(user)),
        loading: text("loading") == "1",
        appends: text("aof_enabled") == "1",
        pings_eagerly: replies
            .config
            .get(PING_INTERVAL)
            .is_some_and(|interval| interval != "0"),
        myself,
        peers: peers.into_iter().collect(),
        cluster_ok: text("cluster_state") == "ok",
        link_up,
        has_synced: link_up || link_down_for.is_some(),
        link_down_for: link_down_for.map(|seconds| SignedDuration::from_secs(seconds.into())),
        offset: number("master_repl_offset"),
        keys: info
            .values()
            .filter_map(|line| keys_in(line))
            .fold(0, u64::saturating_add),
        memory: parse_memory(&info),
        migration: parse_migration(&replies.migrations),
        served: None,
        wire: Wire::from_settings(&replies.config),
        record,
    })
}

fn parse_memory(info: &BTreeMap<&str, &str>) -> Memory {
    let number = |field: &str| {
        info.get(field)
            .and_then(|text| text.parse::<u64>().ok())
            .unwrap_or(0)
    };
    let fixed = [
        "used_memory_startup",
        "mem_total_replication_buffers",
        "mem_clients_normal",
        "mem_cluster_links",
    ];
    let (used, limit) = (
        number("used_memory").saturating_sub(number("mem_not_counted_for_evict")),
        number("maxmemory"),
    );
    let has_expiring_keys = info
        .values()
        .any(|line| line.starts_with("keys=") && !line.contains(",expires=0,"));
    let can_evict = match info.get("maxmemory_policy").copied().unwrap_or_default() {
        "noeviction" => false,
        policy => policy.starts_with("allkeys") || has_expiring_keys,
    };
    // A client that was refused takes its buffers with it, which leaves the node just under the limit.
    let is_at_limit = used > limit || (info.contains_key("errorstat_OOM") && used > limit / 100 * 95);
    Memory {
        used,
        data: fixed
            .into_iter()
            .map(number)
            .fold(number("used_memory"), u64::saturating_sub),
        limit,
        is_full: limit > 0 && is_at_limit && !can_evict,
    }
}

/// `<id> <ip>:<port>@<bus>[,<host>] <flags> <primary> <ping> <pong> <epoch> <link> <slots>...`
fn parse_peer(line: &str) -> Option<(Peer, bool)> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let [id, address, flags, primary, _, _, epoch, _, slots @ ..] = fields.as_slice() else {
        return None;
    };
    let flagged = |flag| flags.split(',').any(|set| set == flag);
    let mut address = address.split(',');
    let ip = address
        .next()?
        .rsplit_once(':')
        .and_then(|(ip, _)| ip.parse().ok());
    let pod = address
        .next()
        .and_then(|host| host.split('.').next())
        .filter(|pod| !pod.is_empty());
    let range = |text: &&str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some((first.parse().ok()?, last.parse().ok()?))
    };
    let peer = Peer {
        id: id.to_string(),
        ip: ip.filter(|_| !flagged("noaddr")),
        pod: pod.map(str::to_owned),
        follows: flagged("slave").then(|| primary.to_string()),
        slots: slots.iter().filter_map(range).collect(),
        epoch: epoch.parse().ok()?,
        failing: flagged("fail") || flagged("fail?"),
        group: 0,
        handshake: flagged("handshake"),
    };
    Some((peer, flagged("myself")))
}

fn parse_record(fields: &BTreeMap<String, String>) -> Record {
    let words = |field: &str, prefix: char| {
        let words = fields.get(field).into_iter().flat_map(|text| text.split(' '));
        words.filter_map(move |word| word.strip_prefix(prefix))
    };
    let revision = fields.get("passwords").cloned().unwrap_or_default();
    let users = words("channels", '&').filter_map(|name| String::from_utf8(hex::decode(name).ok()?).ok());
    Record {
        revision,
        settings: words("keys", '~').map(str::to_owned).collect(),
        users: users.collect(),
    }
}

fn parse_migration(jobs: &[BTreeMap<String, String>]) -> Option<Migration> {
    let field = |job: &BTreeMap<String, String>, name: &str| job.get(name).cloned().unwrap_or_default();
    if jobs
        .iter()
        .any(|job| !matches!(field(job, "state").as_str(), "success" | "failed" | "cancelled"))
    {
        return Some(Migration::Running);
    }
    let failed = jobs
        .first()
        .filter(|job| field(job, "operation") == "EXPORT" && field(job, "state") != "success")?;
    let at = Timestamp::from_second(field(failed, "last_update_time").parse().ok()?).ok()?;
    Some(Migration::Failed {
        at,
        message: field(failed, "message"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_roles_addresses_and_slots() {
        let replies = Replies {
            cluster_nodes: "a fd00::1:0@16379,valkey-c-0-0.valkey-c.ns.svc.x myself,slave b 0 0 3 connected\n\
                            b :0@0,valkey-c-0-1.valkey-c.ns.svc.x master,fail,noaddr - 1 2 3 disconnected 0-9 12 [13->-c]\n\
                            c 10.0.0.3:6379@16379 handshake - 0 0 0 connected\n"
                .into(),
            info: "master_link_status:down\r\nmaster_link_down_since_seconds:-1\r\ndb0:keys=4,expires=0\r\n".into(),
            ..Replies::default()
        };
        let node = parse_node(&replies).unwrap();
        assert_eq!(node.myself.ip, "fd00::1".parse().ok());
        assert!(node.follows("b") && !node.has_synced && node.keys == 4);
        let primary = node.peer("b").unwrap();
        assert_eq!(
            (primary.ip, primary.pod.as_deref(), primary.failing),
            (None, Some("valkey-c-0-1"), true)
        );
        assert_eq!(primary.slots.to_string(), "0-9, 12-12");
        assert!(node.peer("c").unwrap().handshake);
    }
}
