//! Puts the real questions to each node, and gives the planner what the real parser makes of the answers.

use std::sync::Arc;

use jiff::Timestamp;
use valkey_tls_operator::model::node::Node;
use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::topology::cluster::{self, Description, Migration, Peer, View};
use valkey_tls_operator::topology::values::Answers;

use super::process::words;
use crate::checks::Rule;
use crate::observe::MAXMEMORY;
use crate::world::World;

impl World {
    /// `snapshot` comes with the model's truth about each node, which is then replaced.
    pub fn observe_literally(&mut self, snapshot: &mut Snapshot) {
        snapshot.clients = self.client_certificates(&snapshot.state);
        let mut cluster = self.views_of(&snapshot.shards);
        for member in snapshot.shards.iter_mut().flat_map(|shard| &mut shard.members) {
            let Ok(node) = &mut member.node else { continue };
            let at = self.server_at((member.shard, member.ordinal)).unwrap();
            let view = cluster.views.get_mut(&member.name).unwrap();
            if let Err(why) = self.read_node(at, node, view) {
                self.fail(Rule::RepliesAreTrue, format!("{}: {why}", member.name));
            }
        }
        snapshot.topology = Arc::new(cluster);
    }

    fn read_node(&mut self, at: usize, node: &mut Node, view: &mut View) -> Result<(), String> {
        let mut answers = Answers::new();
        // The model has no `CLUSTER SHARDS`, which only a new node is asked for.
        for question in cluster::questions(false) {
            self.check_permission(at, &question);
            let answer = self.answer(at, &words(&question));
            answers.insert(question, answer);
        }
        let mut read = cluster::describe(&answers, self.servers[at].place.0)?;
        // That comes from the handshake.
        read.node.served = node.served.clone();
        forget_host_names(&mut read.view);
        let truth = self.as_valkey_tells_it(at, node.clone(), view.clone(), &read.node);
        if read != truth {
            return Err(first_difference(&read, &truth));
        }
        (*node, *view) = (read.node, read.view);
        Ok(())
    }

    /// The model's truth, less what no reply can tell, and with what the model does not have taken from `read`.
    fn as_valkey_tells_it(&self, at: usize, mut node: Node, mut view: View, read: &Node) -> Description {
        node.held_with_data_of = node.held_with_data_of.map(whole_seconds);
        if let Some(Migration::Failed { at, .. }) = &mut view.migration {
            *at = whole_seconds(*at);
        }
        if !node.is_replica() {
            (node.link_up, node.has_synced, node.link_down_for) = (false, false, None);
        }
        // The model has none of the operator's own users.
        (node.internal_users, node.has_starter) = (read.internal_users.clone(), read.has_starter);
        let senders = read
            .record
            .users
            .iter()
            .filter(|name| name.starts_with("_replication"));
        node.record.users.extend(senders.cloned());
        // The model forgets a setting that is no longer given, and Valkey keeps it.
        if !self.servers[at].settings.config.contains_key(MAXMEMORY) {
            node.memory.limit = self.process(at).setting(MAXMEMORY).parse().unwrap();
        }
        Description { node, view }
    }
}

/// The model has only the pod of each name.
fn forget_host_names(view: &mut View) {
    let nameless = |peer: &Peer| Peer {
        host_hash: 0,
        ..peer.clone()
    };
    view.myself.host_hash = 0;
    view.peers = view.peers.iter().map(nameless).collect();
}

fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap()
}

fn first_difference(read: &Description, truth: &Description) -> String {
    let (read, truth) = (format!("{read:#?}"), format!("{truth:#?}"));
    let mut lines = read.lines().zip(truth.lines());
    let (read, truth) = lines.find(|(read, truth)| read != truth).unwrap_or_default();
    format!(
        "the operator reads `{}` where the model has `{}`",
        read.trim(),
        truth.trim()
    )
}
