//! The rules of plain replication, one at a time. The simulator has their combinations.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use valkey_tls_operator::model::appointment::{Appointment, Route, Switchover};
use valkey_tls_operator::model::node::{Node, Role};
use valkey_tls_operator::plan::snapshot::{REFUSES, Snapshot};
use valkey_tls_operator::plan::{Plan, Step, plan};
use valkey_tls_operator::topology::replication::{Follower, Leadership, Replication, Upstream, View};

use crate::replicated;
use crate::scene::Scene;

const NOTHING: [&str; 0] = [];
const TIMED_OUT: &str = "connecting to port 6379 timed out";

fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// A settled Valkey that pod 0 leads.
struct Shard {
    scene: Scene,
    views: Vec<View>,
    appointment: Appointment,
    is_recorded: bool,
    route: Route,
}

impl Shard {
    fn settled(spec: &str) -> Shard {
        let mut scene = Scene::of(replicated(spec));
        let mut views = Vec::new();
        for ordinal in 0..=scene.s.spec.replicas as usize {
            scene.pod(0, ordinal).ip = Some([10, 0, 0, ordinal as u8].into());
            scene.member(0, ordinal).has_bound_claim = scene.s.spec.is_persistent();
            let node = scene.node(0, ordinal);
            (node.has_synced, node.keys, node.offset) = (ordinal > 0, 10, 100);
            let upstream = Upstream {
                ip: Some([10, 0, 0, 0].into()),
                port: 6379,
            };
            views.push(View {
                pod: format!("valkey-c-{ordinal}"),
                process: format!("first in {ordinal}"),
                upstream: (ordinal > 0).then_some(upstream),
                silence: (ordinal > 0).then_some(seconds(0)),
                max_lag: seconds(5),
                is_marked_replicated: true,
                ..View::default()
            });
        }
        let follower = |view: &View| Follower {
            pod: view.pod.clone(),
            lag: seconds(0),
        };
        views[0].followers = views[1..].iter().map(follower).collect();
        let appointment = Appointment {
            process: views[0].process.clone(),
            in_sync: (1..=scene.s.spec.replicas).collect(),
            has_served: true,
            ..Appointment::default()
        };
        let route = Route {
            to: Some(0),
            since: Timestamp::UNIX_EPOCH,
        };
        Shard {
            scene,
            views,
            appointment,
            is_recorded: true,
            route,
        }
    }

    fn ago(&self, count: i64) -> Timestamp {
        self.scene.s.now - seconds(count)
    }

    fn silence(&mut self, ordinal: usize, why: &str) {
        self.scene.member(0, ordinal).node = Err(why.into());
    }

    fn unlink(&mut self, replica: usize, seconds_ago: i64) {
        self.scene.node(0, replica).link_up = false;
        self.views[replica].silence = Some(seconds(seconds_ago));
    }

    /// With its data from a volume that was last written so many seconds ago, or empty.
    fn restart(&mut self, ordinal: usize, volume_age: Option<i64>) {
        let node = self.scene.node(0, ordinal);
        *node = Node {
            role: Role::Unplaced,
            keys: volume_age.map_or(0, |_| 10),
            appends: volume_age.is_some(),
            wire: node.wire.clone(),
            record: node.record.clone(),
            ..Node::default()
        };
        self.views[ordinal] = View {
            process: format!("second in {ordinal}"),
            volume_time: volume_age.map(|age| self.ago(age)),
            led_since: volume_age.filter(|_| ordinal == 0).map(|age| self.ago(age)),
            is_marked_replicated: true,
            ..View::default()
        };
    }

    fn begin_switchover(&mut self, seconds_ago: i64) {
        self.views[0].is_fenced = true;
        self.appointment.switchover = Some(Switchover {
            successor: 1,
            switching_since: self.ago(seconds_ago),
        });
    }

    fn plan(&self) -> Plan {
        let leadership = Leadership {
            appointment: self.is_recorded.then(|| self.appointment.clone()),
            route: Some(self.route),
        };
        let names = (0..).map(|ordinal| format!("valkey-c-{ordinal}"));
        let topology = Replication {
            sentinels: Default::default(),
            views: names.zip(self.views.clone()).collect(),
            leadership: [(0, leadership)].into(),
        };
        plan(&Snapshot {
            topology: Arc::new(topology),
            ..self.scene.s.clone()
        })
    }

    /// The plan's steps, in short. An appointment that stays as it is, is only confirmed.
    fn steps(&self) -> Vec<String> {
        let in_short = |step: &Step| match step {
            Step::Appoint { next, .. } if **next == self.appointment => "confirm".into(),
            Step::Appoint { next, .. } => format!("record {}", next.primary),
            Step::Route { pod, .. } => format!("route to {pod}"),
            Step::Send { pod, commands, .. } => format!("{pod}: {}", commands[1]),
            other => format!("{other:?}"),
        };
        let plan = self.plan();
        plan.steps()
            .filter(|step| !matches!(step, Step::RefreshMount { .. }))
            .map(|step| in_short(step).replace("valkey-c-", ""))
            .collect()
    }
}

fn failover_to(ordinal: u32) -> [String; 3] {
    [
        format!("record {ordinal}"),
        format!("route to {ordinal}"),
        format!("{ordinal}: REPLICAOF NO ONE"),
    ]
}

#[test]
fn a_settled_shard_is_left_alone() {
    let shard = Shard::settled("{replicas: 2}");
    assert_eq!(shard.steps(), NOTHING);
    assert_eq!(shard.plan().progress, None);
}

#[test]
fn a_primary_that_a_replica_still_hears_is_not_replaced() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.silence(0, REFUSES);
    assert_eq!(shard.steps(), NOTHING);
}

#[test]
fn a_silent_primary_is_waited_for_and_a_dead_one_is_not() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.silence(0, TIMED_OUT);
    shard.unlink(1, 4);
    assert_eq!(shard.steps(), NOTHING);
    shard.unlink(1, 5);
    assert_eq!(shard.steps(), failover_to(1));

    shard.silence(0, REFUSES);
    shard.unlink(1, 0);
    assert_eq!(shard.steps(), failover_to(1));
}

#[test]
fn the_replica_with_the_most_data_takes_over_from_an_empty_primary() {
    let mut shard = Shard::settled("{replicas: 2}");
    shard.restart(0, None);
    shard.unlink(1, 0);
    shard.unlink(2, 0);
    shard.scene.node(0, 2).offset = 99;
    assert_eq!(shard.steps(), failover_to(1));
    assert_eq!(shard.plan().state.data_loss, None);
}

#[test]
fn an_empty_node_does_not_lead_while_another_may_have_the_data() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.restart(0, None);
    shard.silence(1, TIMED_OUT);
    assert_eq!(shard.steps(), NOTHING);
}

#[test]
fn the_loss_of_every_copy_is_recorded() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.restart(0, None);
    shard.restart(1, None);
    assert_eq!(shard.steps(), ["record 0", "0: REPLICAOF NO ONE"]);
    assert!(shard.plan().state.data_loss.is_some());
}

#[test]
fn a_replica_that_fell_out_of_sync_waits_for_the_primarys_volume() {
    let mut shard = Shard::settled("{replicas: 1, persistence: {size: 1Gi}}");
    shard.appointment.in_sync.clear();
    shard.unlink(1, 60);
    shard.silence(0, REFUSES);
    assert_eq!(shard.steps(), NOTHING);
}

#[test]
fn a_volume_that_is_newer_than_the_replicas_copy_leads() {
    let mut shard = Shard::settled("{replicas: 1, persistence: {size: 1Gi}}");
    shard.unlink(1, 60);
    shard.restart(0, Some(10));
    assert_eq!(shard.steps(), ["record 0", "0: REPLICAOF NO ONE"]);
    shard.unlink(1, 10);
    assert_eq!(shard.steps(), failover_to(1));
}

/// The replica was asked a moment later than its primary.
#[test]
fn a_former_primary_outranks_its_replica_with_a_higher_offset() {
    let mut shard = Shard::settled("{replicas: 2}");
    shard.appointment.primary = 2;
    shard.appointment.process = shard.views[2].process.clone();
    shard.appointment.in_sync.clear();
    shard.route.to = Some(2);
    shard.restart(2, None);
    shard.scene.node(0, 1).offset += 5;
    assert_eq!(shard.steps(), failover_to(0));
}

#[test]
fn a_switchover_is_recorded_before_the_primary_is_fenced() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.scene.outdate(&[(0, 0)]);
    assert_eq!(shard.steps(), ["record 0", "0: CLIENT PAUSE 315360000000 WRITE"]);
}

#[test]
fn an_heir_is_promoted_only_with_every_write_however_long_that_took() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.begin_switchover(0);
    shard.scene.node(0, 1).offset = 99;
    assert_eq!(shard.steps(), NOTHING);

    shard.begin_switchover(120);
    assert_eq!(
        shard.steps(),
        [
            "record 0",
            "0: CONFIG SET min-replicas-to-write 0 min-replicas-max-lag 5"
        ]
    );
    shard.scene.node(0, 1).offset = 100;
    assert_eq!(shard.steps(), ["record 1", "1: REPLICAOF NO ONE", "route to 1"]);
}

#[test]
fn a_former_primary_stays_fenced_until_no_writer_comes_back() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.appointment.in_sync.clear();
    shard.scene.node(0, 1).role = Role::Primary;
    shard.views[1].is_fenced = true;
    shard.route.since = shard.ago(0);
    assert_eq!(shard.steps(), NOTHING);

    shard.route.since = shard.scene.s.now - SignedDuration::from_millis(200);
    assert_eq!(shard.steps(), ["record 0", "1: CLIENT KILL TYPE normal"]);
    assert!(!format!("{:?}", shard.plan().stages).contains("REPLICAOF"));

    shard.route.since = shard.ago(3);
    shard.appointment.disconnected_at = Some(shard.ago(1));
    shard.views[1].blocked_clients = 1;
    assert_eq!(shard.steps(), ["record 0", "1: CLIENT KILL TYPE normal"]);
    shard.views[1].blocked_clients = 0;
    assert_eq!(shard.steps(), ["record 0", "1: CLIENT KILL TYPE normal"]);
    assert!(format!("{:?}", shard.plan().stages).contains("REPLICAOF"));
}

#[test]
fn a_primary_is_marked_before_its_first_replica_follows_it() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.appointment.in_sync.clear();
    shard.views[0].is_marked_replicated = false;
    shard.restart(1, None);
    assert_eq!(
        shard.steps(),
        [
            "confirm",
            "0: ACL SETUSER _replicated off",
            "1: REPLICAOF 10.0.0.0 6379"
        ]
    );
}

#[test]
fn a_standalone_server_loses_its_mark() {
    let shard = Shard::settled("{replicas: 0}");
    assert_eq!(shard.steps(), ["confirm", "0: ACL DELUSER _replicated"]);
}

#[test]
fn with_the_record_lost_a_primary_that_had_handed_over_is_not_adopted() {
    let mut shard = Shard::settled("{replicas: 2}");
    shard.is_recorded = false;
    shard.views[0].is_fenced = true;
    shard.route.to = Some(1);
    shard.silence(1, REFUSES);
    shard.unlink(2, 0);
    assert_eq!(shard.steps(), failover_to(2));
}

#[test]
fn with_the_record_lost_a_primary_that_has_no_user_for_replicas_yet_is_adopted() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.is_recorded = false;
    shard.restart(1, None);
    shard.scene.node(0, 0).serves_replicas = false;
    assert_eq!(shard.steps(), ["record 0"]);
    assert_eq!(shard.plan().state.data_loss, None);
}

#[test]
fn a_loss_is_recorded_with_both_the_record_and_the_route_gone() {
    let mut shard = Shard::settled("{replicas: 1}");
    shard.scene.s.state.served = shard.plan().state.served;
    (shard.is_recorded, shard.route.to) = (false, None);
    shard.restart(0, None);
    shard.restart(1, None);
    assert_eq!(shard.plan().state.data_loss.unwrap().shards, [0].into());
}

#[test]
fn an_appointment_keeps_its_stored_form() {
    let stored = r#"{"at":"2030-01-01T00:00:00Z","hasServed":true,"inSync":[0],"primary":1,"process":"p","successor":0,"switchingSince":"2030-01-01T00:00:01Z"}"#;
    let appointment = Appointment::parse(stored).unwrap();
    assert_eq!(appointment.switchover.unwrap().successor, 0);
    assert_eq!(
        Appointment::parse(&appointment.to_annotation()),
        Some(appointment)
    );
    assert_eq!(Appointment::parse("{}"), None);
}
