//! Which topology a kind has.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{self, Cluster};
use super::replication::{self, Leadership, Replication};
use super::values::Answers;
use crate::api::ResourceKind;
use crate::model::command::Command;
use crate::model::node::Node;
use crate::plan::Topology;
use crate::plan::snapshot::Member;

/// The part of a node's answers that only its topology can read.
pub enum Opinion {
    Cluster(cluster::View),
    Replication(replication::View),
}

pub fn questions(kind: ResourceKind, is_new: bool) -> Vec<Command> {
    if kind.is_cluster() {
        cluster::questions(is_new)
    } else {
        replication::questions()
    }
}

/// The error says why the member counts as not having answered.
pub fn describe(kind: ResourceKind, member: &Member, answers: &Answers) -> Result<(Node, Opinion), String> {
    let (pod, node, opinion) = if kind.is_cluster() {
        let cluster::Description { node, view } = cluster::describe(answers, member.shard)?;
        (view.myself.pod.clone(), node, Opinion::Cluster(view))
    } else {
        let (node, view) = replication::describe(answers, member.shard)?;
        (Some(view.pod.clone()), node, Opinion::Replication(view))
    };
    // The password has shown that it is of this resource, but an address may have passed to a sibling.
    if pod.as_ref() != Some(&member.name) {
        return Err("another node has its address".into());
    }
    Ok((node, opinion))
}

/// From the opinions by pod, and the leadership by shard. A cluster has none of the latter.
pub fn assemble(
    kind: ResourceKind,
    opinions: BTreeMap<String, Opinion>,
    leadership: BTreeMap<u32, Leadership>,
) -> Arc<dyn Topology> {
    let mut cluster = Cluster::default();
    let mut replication = Replication {
        views: BTreeMap::new(),
        leadership,
    };
    for (pod, opinion) in opinions {
        match opinion {
            Opinion::Cluster(view) => cluster.views.extend([(pod, view)]),
            Opinion::Replication(view) => replication.views.extend([(pod, view)]),
        }
    }
    if kind.is_cluster() {
        Arc::new(cluster)
    } else {
        Arc::new(replication)
    }
}
