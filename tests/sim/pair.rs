//! A second topology, as small as one can be: a primary and its replica, with no slots and no gossip.
//! It shows that the core needs nothing of cluster mode. It does not recover from the loss of a primary.

use valkey_tls_operator::model::command::Command;
use valkey_tls_operator::model::node::{Node, Role};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::snapshot::{Member, Shard, Snapshot};
use valkey_tls_operator::plan::{Assessment, Effect, Group, Plan, Roster, Standing, Step, Topology};

use crate::certificates::CaChange;
use crate::dice::Dice;
use crate::runner::Setup;
use crate::world::{Mode, World};

/// It needs nothing beyond what every node says of itself.
#[derive(Debug)]
pub struct Pair;

struct Assessed<'a> {
    shard: &'a Shard,
    roster: Roster,
}

impl Topology for Pair {
    fn assess<'a>(&'a self, s: &'a Snapshot) -> Box<dyn Assessment + 'a> {
        let shard = &s.shards[0];
        let primary = shard.nodes().find(|(_, node)| node.is_primary());
        let standing = |member: &Member| Standing {
            is_sound: primary.is_some_and(|(_, primary)| is_sound(member, primary)),
            may_serve_replicas: member.node.as_ref().is_ok_and(|node| node.role != Role::Unplaced),
            ..Standing::default()
        };
        let group = Group {
            primary: primary.map(|(member, _)| member.ordinal),
            members: shard.members.iter().map(standing).collect(),
            is_available: primary.is_some(),
            ..Group::default()
        };
        let roster = Roster {
            groups: vec![group],
            is_formed: primary.is_some(),
            is_available: primary.is_some(),
            ..Roster::default()
        };
        Box::new(Assessed { shard, roster })
    }
}

fn is_sound(member: &Member, primary: &Node) -> bool {
    let has_copy = member
        .node
        .as_ref()
        .is_ok_and(|node| node.is_primary() || node.is_in_sync_with(primary));
    has_copy && member.is_ready() && !member.is_terminating()
}

impl Assessment for Assessed<'_> {
    fn roster(&self) -> &Roster {
        &self.roster
    }

    fn repair(&self, plan: &mut Plan) {
        plan.state.formed |= self.roster.is_formed;
        if !self.roster.is_whole(self.shard) {
            plan.wait_for_nodes(Reason::Joining.note("Waiting for the pair."));
        }
        let Some((unplaced, _)) = self.shard.nodes().find(|(_, node)| node.role == Role::Unplaced) else {
            return;
        };
        let (command, effect) = match self.roster.primary(self.shard) {
            Some((primary, _)) => (
                Command::new(["REPLICAOF"]).with(primary.ip().unwrap()).with(6379),
                Effect::ChangesLinks,
            ),
            None if plan.state.formed => return,
            None => (Command::new(["REPLICAOF", "NO", "ONE"]), Effect::MakesPrimary),
        };
        plan.stage([Step::Send {
            pod: unplaced.name.clone(),
            commands: vec![command],
            effect,
        }]);
    }

    fn reshape(&self, _: &mut Plan) {}

    fn switch_over(&self, heir: &Member) -> Step {
        Step::Promote {
            pod: heir.name.clone(),
            command: Command::new(["FAILOVER"]),
        }
    }
}

fn primary_of(world: &World) -> u32 {
    world
        .servers
        .iter()
        .find(|server| !server.is_replica())
        .unwrap()
        .place
        .1
}

/// The checks of every schedule apply: mutual trust, the clients' notice, the last copy, and replicas first.
#[test]
fn a_topology_with_no_slots_gets_through_a_change_of_ca_and_an_ordered_restart() {
    for seed in 0..20 {
        let mut world = Setup {
            shards: 1,
            ..Setup::default()
        }
        .create(Dice::new(seed), true);
        world.mode = Mode::Pair;
        world.settle();
        let first_primary = primary_of(&world);

        world.weather.stale_dns = 60;
        world.weather.stale_mounts = 60;
        world.change_ca(CaChange::Unrelated);
        world.settle();

        assert_eq!(world.violation, None, "{}", world.story());
        for server in &world.servers {
            assert_eq!(server.loaded.as_ref().unwrap().roots, [world.pki.issuer]);
        }
        assert_eq!(world.ledger.evictions, 2);
        assert_ne!(primary_of(&world), first_primary);
    }
}
