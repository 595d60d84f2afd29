//! A settled plaintext cluster to disturb, under a topology that says whatever the test wants.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use valkey_tls_operator::api::ValkeyClusterStatus;
use valkey_tls_operator::model::command::Command;
use valkey_tls_operator::model::job::Order;
use valkey_tls_operator::model::node::{Node, Record, Role};
use valkey_tls_operator::model::reason::{Note, Reason};
use valkey_tls_operator::model::state::StoredState;
use valkey_tls_operator::model::version::Version;
use valkey_tls_operator::plan::snapshot::{Dns, Member, Pod, Shard, Snapshot, Workload};
use valkey_tls_operator::plan::{Assessment, Group, Plan, Roster, Standing, Step, Topology, plan, repairs};
use valkey_tls_operator::spec::Spec;
use valkey_tls_operator::status::{Before, Outcome, report};

use crate::{checked, snapshot};

pub struct Scene {
    pub s: Snapshot,
    pub roster: Roster,
}

impl Scene {
    /// Pod 0 of each shard is its primary.
    pub fn settled(spec: &str) -> Scene {
        Scene::of(checked(spec))
    }

    pub fn of(spec: Spec) -> Scene {
        let mut s = snapshot(spec);
        s.now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(1);
        s.pod_inputs = Some(String::new());
        s.state = StoredState {
            transport: Some(s.spec.transport()),
            passwords: vec![s.credentials.password.clone()],
            formed: true,
            ..StoredState::default()
        };
        let size = s.spec.replicas + 1;
        let shard = |index| Shard {
            index,
            workload: Some(Workload {
                size,
                observed: true,
                ..Workload::default()
            }),
            members: (0..size).map(|ordinal| member(&s, index, ordinal)).collect(),
        };
        s.shards = (0..s.spec.shards).map(shard).collect();
        let sound = Standing {
            is_sound: true,
            may_serve_replicas: true,
            ..Standing::default()
        };
        let group = Group {
            primary: Some(0),
            members: vec![sound; size as usize],
            is_available: true,
            may_switch_at_once: true,
            ..Group::default()
        };
        let roster = Roster {
            groups: vec![group; s.shards.len()],
            is_formed: true,
            is_available: true,
            ..Roster::default()
        };
        Scene { s, roster }
    }

    pub fn change_spec(&mut self, spec: &str) {
        self.s.spec = checked(spec);
    }

    pub fn member(&mut self, shard: usize, ordinal: usize) -> &mut Member {
        &mut self.s.shards[shard].members[ordinal]
    }

    pub fn pod(&mut self, shard: usize, ordinal: usize) -> &mut Pod {
        self.member(shard, ordinal).pod.as_mut().unwrap()
    }

    pub fn node(&mut self, shard: usize, ordinal: usize) -> &mut Node {
        self.member(shard, ordinal).node.as_mut().unwrap()
    }

    pub fn standing(&mut self, shard: usize, ordinal: usize) -> &mut Standing {
        &mut self.roster.groups[shard].members[ordinal]
    }

    pub fn outdate(&mut self, pods: &[(usize, usize)]) {
        for &(shard, ordinal) in pods {
            self.pod(shard, ordinal).template_current = false;
        }
    }

    /// As just after the pod was replaced.
    pub fn leave_old_address_in_dns(&mut self, shard: usize, ordinal: usize) {
        self.pod(shard, ordinal).running_since = Some(self.s.now);
        self.member(shard, ordinal).dns = Dns::Stale {
            ttl: SignedDuration::from_secs(30),
        };
    }

    /// A Job needs them.
    pub fn with_addresses(mut self) -> Scene {
        for member in self.s.shards.iter_mut().flat_map(|shard| &mut shard.members) {
            member.pod.as_mut().unwrap().ip = Some([10, 0, member.shard as u8, member.ordinal as u8].into());
        }
        self.s.state.balanced_for = self.s.spec.shards;
        self
    }

    /// Stores the plan's state, as a pass does.
    pub fn store(&mut self) {
        self.s.state = self.plan().state;
    }

    /// As once every node has been given the stored settings and users.
    pub fn configure_nodes(&mut self) {
        let revision = self.s.state.revision_of(&self.s.state.settings);
        for member in self.s.shards.iter_mut().flat_map(|shard| &mut shard.members) {
            member
                .node
                .as_mut()
                .unwrap()
                .record
                .revision
                .clone_from(&revision);
        }
    }

    pub fn pass_time(&mut self, seconds: i64) {
        self.s.now += SignedDuration::from_secs(seconds);
    }

    /// The Job that the plan starts.
    pub fn order(&self) -> Order {
        let plan = self.plan();
        let mut orders = plan.steps().filter_map(|step| match step {
            Step::StartJob(order) => Some(Order::clone(order)),
            _ => None,
        });
        orders.next().expect("a Job")
    }

    pub fn problem(&self) -> Option<Note> {
        self.plan().problems.into_iter().next()
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot {
            topology: Arc::new(Told(self.roster.clone())),
            ..self.s.clone()
        }
    }

    pub fn plan(&self) -> Plan {
        plan(&self.snapshot())
    }

    /// The plan's steps, in short, but for the prompts to kubelet.
    pub fn steps(&self) -> Vec<String> {
        let in_short = |step: &Step| match step {
            Step::Evict { pod, .. } => format!("evict {pod}"),
            Step::Promote { pod, .. } => format!("promote {pod}"),
            Step::Configure { pod, .. } => format!("configure {pod}"),
            Step::Try { pod, .. } => format!("try on {pod}"),
            Step::ApplyShard { shard, size, .. } => format!("resize {shard} to {size}"),
            Step::ReplaceShard { shard, .. } => format!("replace shard {shard}"),
            Step::Delete { pod, .. } => format!("delete {pod}"),
            Step::DropClaim { pod } => format!("drop claim of {pod}"),
            Step::StartJob(order) => {
                let pods = Vec::from_iter(order.nodes.iter().map(|node| node.pod.as_str()));
                format!("start Job on {}", pods.join(" "))
            }
            Step::DeleteJob { .. } => "delete Job".into(),
            Step::DismissJob { pod } => format!("dismiss Job from {pod}"),
            Step::CutOver { .. } => "cut over".into(),
            Step::ScheduleBackup { name } => format!("schedule {name}"),
            Step::RecordBackup { name, status, .. } => format!("{name} is {:?}", status.phase),
            Step::DeleteBackup { name, .. } => format!("delete backup {name}"),
            other => format!("{other:?}"),
        };
        self.plan()
            .steps()
            .filter(|step| !matches!(step, Step::RefreshMount { .. }))
            .map(|step| in_short(step).replace("valkey-c-", ""))
            .collect()
    }

    pub fn progress(&self) -> Option<Reason> {
        self.plan().progress.map(|note| note.reason)
    }

    /// The status that follows `before`.
    pub fn status(&self, before: &ValkeyClusterStatus) -> ValkeyClusterStatus {
        let before = Before {
            status: before,
            generation: None,
            now: self.s.now,
        };
        report(&self.snapshot(), &self.plan(), &Outcome::default(), before).status
    }
}

fn member(s: &Snapshot, shard: u32, ordinal: u32) -> Member {
    let name = s.spec.names.pod(shard, ordinal);
    let pod = Pod {
        uid: name.clone(),
        running_since: Some(Timestamp::UNIX_EPOCH),
        is_in_service: true,
        template_current: true,
        ..Pod::default()
    };
    let node = Node {
        id: name.clone(),
        role: if ordinal == 0 {
            Role::Primary
        } else {
            Role::Replica {
                of: s.spec.names.pod(shard, 0),
            }
        },
        version: Version(9, 1, 1),
        link_up: ordinal > 0,
        wire: s.state.wire().unwrap(),
        record: Record {
            revision: s.state.revision_of(&s.state.settings),
            ..Record::default()
        },
        serves_replicas: true,
        ..Node::default()
    };
    Member {
        name,
        shard,
        ordinal,
        pod: Some(pod),
        node: Ok(node),
        dns: Dns::Unknown,
        claim_too_small: false,
        has_bound_claim: false,
        hindrance: None,
    }
}

#[derive(Debug)]
struct Told(Roster);

struct Assessed<'a> {
    s: &'a Snapshot,
    roster: &'a Roster,
}

impl Topology for Told {
    fn assess<'a>(&'a self, s: &'a Snapshot) -> Box<dyn Assessment + 'a> {
        Box::new(Assessed { s, roster: &self.0 })
    }
}

impl Assessment for Assessed<'_> {
    fn roster(&self) -> &Roster {
        self.roster
    }

    fn repair(&self, plan: &mut Plan) {
        for shard in &self.s.shards {
            repairs::relieve_stopping_primary(self.s, self, shard, plan);
        }
    }

    fn reshape(&self, _: &mut Plan) {}

    fn switch_over(&self, heir: &Member) -> Step {
        Step::Promote {
            pod: heir.name.clone(),
            command: Command::new(["FAILOVER"]),
        }
    }
}
