//! Chooses the primary of a shard whose appointed process does not lead: a new shard, or one after a crash.

use std::cmp::Reverse;

use jiff::SignedDuration;

use super::commands::{self, Opening};
use super::copies::{
    copy_time, forgotten_primary, has_missed_writes, is_ahead, lacks_the_first_writes, may_hide_a_copy,
    returns_with_more,
};
use super::sentinels;
use super::survey::{Server, Survey};
use crate::model::appointment::Appointment;
use crate::model::reason::{Note, Reason};
use crate::model::time::{CLOCK_SLACK, later};
use crate::plan::heir::{self, Urgency};
use crate::plan::repairs::record_loss;
use crate::plan::snapshot::Member;
use crate::plan::{Plan, Step};

enum Decision<'a> {
    /// It is a primary already, and only the record is wrong.
    Adopt(Server<'a>),
    Elect(Server<'a>, Ground),
    Wait(Note),
}

/// Why this server is the one to lead.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ground {
    /// The shard has never had a client.
    First,
    /// It was in sync with the primary that is gone.
    InSync,
    /// Its successor is gone, and no client had been sent there.
    NeverRelieved,
    /// It is the last primary, back from its volume.
    OwnVolume,
    /// No copy is known to be complete, and its own is the newest.
    NewestLeft,
    /// Every copy is gone.
    Empty,
}

pub fn plan(survey: &Survey, plan: &mut Plan) {
    plan.poll = true;
    match decide(survey) {
        Decision::Wait(note) if survey.has_served() => plan.wait_for_nodes(note),
        Decision::Wait(note) => plan.progress_unless_told(Reason::Forming, note),
        Decision::Adopt(_) if survey.sentinels_are_deciding() => {
            plan.wait_for_nodes(survey.awaiting_sentinels())
        }
        Decision::Adopt(primary) => {
            let message = format!("Recording {} as the primary.", primary.name());
            plan.progress_unless_told(Reason::Joining, message);
            let appointment = Appointment {
                in_sync: sentinels::possible_heirs(survey, primary),
                promoted_at: None,
                ..commands::appointment_of(survey, primary)
            };
            plan.stage([commands::appoint(survey, appointment)]);
        }
        Decision::Elect(..) if survey.is_left_to_sentinels() => {
            plan.wait_for_nodes(survey.awaiting_sentinels())
        }
        Decision::Elect(heir, _) if heir.node.loading => {
            let message = format!("Waiting for {} to load its data.", heir.name());
            plan.wait_for_nodes(Reason::ComparingCopies.note(message));
        }
        // The loss would be told to nobody.
        Decision::Elect(_, Ground::Empty) if !plan.stores_state => {
            let message = format!(
                "Shard {} has lost every copy, and waits until that can be recorded.",
                survey.shard.index
            );
            plan.wait_for_nodes(Reason::PrimaryLost.note(message));
        }
        Decision::Elect(heir, ground) => {
            if ground == Ground::Empty {
                record_loss(survey.s.now, [survey.shard.index], &mut plan.state);
            }
            plan.take(install(survey, heir), announcement(survey, heir, ground));
        }
    }
}

/// The Service moves before the heir takes writes, since the former primary may still be taking them.
fn install(survey: &Survey, heir: Server) -> Step {
    let mut steps = vec![commands::appoint(survey, commands::appointment_of(survey, heir))];
    steps.extend(commands::route(survey, heir));
    steps.push(commands::promote(survey, heir, Opening::Open));
    steps.extend(sentinels::tell(survey, heir, survey.next_epoch()));
    Step::InOrder(steps)
}

fn announcement(survey: &Survey, heir: Server, ground: Ground) -> Note {
    let (name, shard) = (heir.name(), survey.shard.index);
    let last = survey.last.as_ref().map_or(0, |last| last.primary);
    let former = survey.s.spec.names.pod(shard, last);
    Reason::PrimaryLost.note(match ground {
        Ground::First => return Reason::Forming.note(format!("Making {name} the primary.")),
        Ground::InSync => format!("Promoting {name}, as primary {former} is gone."),
        Ground::NeverRelieved => format!("{name} stays the primary, as its successor {former} is gone."),
        Ground::OwnVolume => format!("Primary {name} has restarted, and leads again from its volume."),
        Ground::NewestLeft => format!(
            "Promoting {name}, which has the newest copy that is left. It may lack the last writes of {former}."
        ),
        Ground::Empty => format!("Making {name} the primary with no keys, as every copy is gone."),
    })
}

fn decide<'a>(survey: &Survey<'a>) -> Decision<'a> {
    if let Some(primary) = unrecorded_primary(survey) {
        return Decision::Adopt(primary);
    }
    let Some(last) = &survey.last else {
        return choose_first(survey);
    };
    if let Some(former) = unrelieved_primary(survey, last) {
        return Decision::Elect(former, Ground::NeverRelieved);
    }
    let last = &Appointment {
        primary: survey.unrecorded_choice_of_sentinels().unwrap_or(last.primary),
        ..last.clone()
    };
    if let Some(note) = may_still_lead(survey, last) {
        return Decision::Wait(note);
    }
    let forgotten = forgotten_primary(survey, last).map(|server| server.ordinal());
    let former = forgotten.unwrap_or_else(|| last_to_lead(survey, last));
    let restarted = survey.server(former);
    let with_volume = restarted.filter(|server| server.view.volume_led() && !server.is_live_copy());
    match (best_replica(survey, last), with_volume) {
        (Some(replica), Some(own)) if has_missed_writes(survey, replica, own) => {
            Decision::Elect(own, Ground::OwnVolume)
        }
        (Some(replica), None) if returns_with_more(survey, former, replica) => Decision::Wait(awaiting_copy(
            survey,
            &survey.s.spec.names.pod(survey.shard.index, former),
        )),
        (Some(replica), _) => {
            let heir = promoted_by_hand(survey, last, replica).unwrap_or(replica);
            Decision::Elect(heir, Ground::InSync)
        }
        // A primary's AOF has every write that it acknowledged. A snapshot may be older than a replica's.
        (None, Some(own)) if own.node.appends && !lacks_the_first_writes(survey, last, own) => {
            Decision::Elect(own, Ground::OwnVolume)
        }
        (None, _) => choose_among_the_rest(survey, last),
    }
}

/// The Service moves before a promotion, so an appointee that is still a replica and lacks it has never led.
fn last_to_lead(survey: &Survey, last: &Appointment) -> u32 {
    let is_still_replica = survey.server(last.primary).is_some_and(|appointee| {
        // Sentinels promote without the Service.
        let may_have_led = last.epoch.is_some() && appointee.view.volume_led() && !appointee.is_live_copy();
        appointee.view.process == last.process && !appointee.node.is_primary() && !may_have_led
    });
    let routed = survey.route.and_then(|route| route.to);
    routed.filter(|_| is_still_replica).unwrap_or(last.primary)
}

/// A primary that the record does not name: the record was lost, a promotion was cut short, or a person ran
/// `FAILOVER`.
fn unrecorded_primary<'a>(survey: &Survey<'a>) -> Option<Server<'a>> {
    let Some(recorded) = survey.recorded else {
        let primaries = survey.servers().filter(|server| {
            (server.is_placed_primary() || was_routed_to_as_primary(survey, *server))
                && !may_be_replaced(survey, *server)
        });
        return primaries
            .max_by_key(|server| (survey.is_routed_to(server.ordinal()), !server.view.is_fenced));
    };
    let appointee = survey.server(recorded.primary)?;
    // The Sentinels chose it while the operator could not reach it.
    if recorded.process.is_empty() && appointee.is_placed_primary() && survey.panel.views.is_empty() {
        return Some(appointee);
    }
    let upstream = survey.upstream_of(appointee)?;
    survey.server(upstream.ordinal).filter(Server::is_placed_primary)
}

/// With the record lost, whether this is a former primary whose successor may have taken writes.
fn may_be_replaced(survey: &Survey, primary: Server) -> bool {
    let may_have_led_since = |member: &Member| match survey.server(member.ordinal) {
        // Sentinels promote without the Service, so with them that pod's copy may be the older one.
        _ if survey.s.sentinels.exist() => false,
        Some(back) => back.view.volume_led() && !back.is_live_copy(),
        None => may_hide_a_copy(survey, member),
    };
    match survey.route.and_then(|route| route.to) {
        Some(routed) if routed == primary.ordinal() => false,
        Some(routed) => primary.view.is_fenced || survey.member(routed).is_some_and(may_have_led_since),
        None => primary.view.is_fenced && survey.shard.members.iter().any(may_have_led_since),
    }
}

/// Just after its appointment, a standalone primary shows no other sign of it.
fn was_routed_to_as_primary(survey: &Survey, server: Server) -> bool {
    let routed_at = survey.route.map(|route| route.since);
    let ran_then = server
        .member
        .running_since()
        .is_some_and(|since| Some(since) <= routed_at);
    server.node.is_primary() && survey.is_routed_to(server.ordinal()) && ran_then
}

/// A former primary that the Service still leads to has every write, so a missing successor is not waited for.
fn unrelieved_primary<'a>(survey: &Survey<'a>, last: &Appointment) -> Option<Server<'a>> {
    let has_successor = survey.servers().any(|server| server.view.process == last.process);
    let former = survey.server(survey.route?.to?)?;
    let may_have_led = has_successor || survey.sentinels_sent_clients_to(last);
    (!may_have_led && former.is_placed_primary()).then_some(former)
}

/// Why the last primary is not taken for lost yet. That the operator cannot reach it is not enough.
fn may_still_lead(survey: &Survey, last: &Appointment) -> Option<Note> {
    let pod = survey.s.spec.names.pod(survey.shard.index, last.primary);
    let member = survey.member(last.primary);
    let wait =
        |why: String| Some(Reason::AwaitingShard.note(format!("Primary {pod} does not answer. {why}")));
    if let Some(witness) = survey
        .servers()
        .find(|server| hears_unseen(survey, *server, member))
    {
        return wait(format!("It stays, since {} still hears from it.", witness.name()));
    }
    // One that is known to be dead is not waited for.
    member.filter(|member| member.may_run_unseen())?;
    let mut witnesses = in_sync_replicas(survey, last).peekable();
    if witnesses.peek().is_none() {
        wait("No replica that was in sync with it can take over.".into())
    } else if witnesses.any(|witness| survey.has_heard_lately(witness)) {
        wait(format!(
            "It is replaced after {:#} of silence.",
            survey.patience()
        ))
    } else {
        None
    }
}

/// Whether this replica hears from a server that the operator cannot see.
fn hears_unseen(survey: &Survey, replica: Server, last_primary: Option<&Member>) -> bool {
    if !survey.hears_upstream(replica) {
        return false;
    }
    if let Some(upstream) = survey.upstream_of(replica) {
        return upstream.node.is_err();
    }
    // After a forced deletion a server runs on for a moment, or for good where its kubelet has stopped.
    let pod = last_primary.and_then(|member| member.pod.as_ref());
    let made_at = pod.and_then(|pod| pod.unready_since.or(pod.running_since));
    made_at.is_none_or(|at| survey.s.now < later(at, survey.patience()))
}

/// The appointee is among them if its promotion was cut short.
fn in_sync_replicas<'a>(survey: &Survey<'a>, last: &Appointment) -> impl Iterator<Item = Server<'a>> {
    let was_in_sync = |ordinal: u32| last.in_sync.contains(&ordinal) || ordinal == last.primary;
    // With the record lost every replica is taken for one, unless it plainly follows another server.
    let follows_another = |replica: Server| {
        survey.recorded.is_none()
            && survey
                .upstream_of(replica)
                .is_some_and(|it| it.ordinal != last.primary)
    };
    survey.servers().filter(move |server| {
        server.node.has_synced && was_in_sync(server.ordinal()) && !follows_another(*server)
    })
}

fn best_replica<'a>(survey: &Survey<'a>, last: &Appointment) -> Option<Server<'a>> {
    let replicas = in_sync_replicas(survey, last).map(|server| (server.member, server.node));
    let recorded = survey.server(heir::choose(replicas, Urgency::Gone)?.ordinal)?;
    Some(replica_ahead_of(survey, last, recorded).unwrap_or(recorded))
}

/// A replica of the record that a person's `FAILOVER` made a primary, and that had got further than `replica`.
fn promoted_by_hand<'a>(survey: &Survey<'a>, last: &Appointment, replica: Server<'a>) -> Option<Server<'a>> {
    survey.others(replica).find(|other| {
        last.in_sync.contains(&other.ordinal())
            && other.is_placed_primary()
            && !other.view.is_fenced
            && other.node.offset > replica.node.offset
    })
}

/// The record ages while no operator runs, so a replica that it leaves out may have more than one that it names.
fn replica_ahead_of<'a>(survey: &Survey<'a>, last: &Appointment, recorded: Server<'a>) -> Option<Server<'a>> {
    let is_staying_replica = |server: &Server| {
        !server.node.is_primary() && server.ordinal() != last.primary && !server.member.is_terminating()
    };
    survey
        .others(recorded)
        .filter(is_staying_replica)
        .filter(|other| is_ahead(*other, recorded))
        .max_by_key(|other| other.node.offset)
}

/// The first pod, unless volumes were kept from an earlier resource of this name.
fn choose_first<'a>(survey: &Survey<'a>) -> Decision<'a> {
    let is_awaited = |member: &&Member| {
        let may_be_chosen = member.ordinal == 0 || may_hide_a_copy(survey, member);
        member.node.is_err() && may_be_chosen && !member.is_failing(survey.s.now)
    };
    let awaited = survey.shard.staying().find(is_awaited).or(loading(survey));
    let best = candidates(survey).max_by_key(|server| {
        let has_keys = server.node.keys > 0;
        let time = server.view.volume_time.filter(|_| has_keys);
        (
            has_keys,
            server.view.volume_led(),
            time,
            Reverse(server.ordinal()),
        )
    });
    match (awaited, best) {
        (None, Some(best)) if !survey.has_served() => Decision::Elect(best, Ground::First),
        (None, Some(best)) if best.has_copy() => Decision::Elect(best, Ground::NewestLeft),
        (None, Some(best)) => Decision::Elect(best, Ground::Empty),
        _ => {
            let first = survey.s.spec.names.pod(survey.shard.index, 0);
            let pod = awaited.map_or(&first, |member| &member.name);
            Decision::Wait(Reason::Forming.note(format!("Waiting for {pod} to start.")))
        }
    }
}

/// With no replica that is known to be complete, every copy must be seen before one is chosen.
fn choose_among_the_rest<'a>(survey: &Survey<'a>, last: &Appointment) -> Decision<'a> {
    let pod_of_last = survey.s.spec.names.pod(survey.shard.index, last.primary);
    let is_scaled_away = survey.member(last.primary).is_none() && survey.s.spec.is_persistent();
    let hiding = survey
        .shard
        .members
        .iter()
        .find(|member| may_hide_a_copy(survey, member));
    let awaited = hiding.or(loading(survey)).map(|member| &member.name);
    let awaited = awaited.or(survey.pod_of_leaving_volume());
    let awaited = awaited.or(may_return_standalone(survey, last));
    let newest = candidates(survey).max_by_key(|server| {
        let is_last = server.ordinal() == last.primary;
        let time = copy_time(survey, last, *server);
        // A replica writes its AOF a moment after its primary does, and a volume's time is in whole seconds.
        let slack = if is_last && (server.node.appends || server.view.volume_led()) {
            CLOCK_SLACK
        } else {
            SignedDuration::ZERO
        };
        let has_keys = time.is_some() && server.node.keys > 0;
        (
            has_keys,
            time.map(|time| later(time, slack)),
            // Of two former primaries, one that is fenced has handed over, and so had every write until then.
            server.node.is_primary() && server.view.is_fenced,
            server.node.offset,
            is_last,
        )
    });
    match (awaited.or(is_scaled_away.then_some(&pod_of_last)), newest) {
        (None, Some(newest)) => Decision::Elect(newest, ground_of(survey, last, newest)),
        (awaited, _) => Decision::Wait(awaiting_copy(survey, awaited.unwrap_or(&pod_of_last))),
    }
}

/// The pod of a primary that has crashed before it got a replica. It may not know yet that it is to have one, and
/// then starts as a primary beside any other.
fn may_return_standalone<'a>(survey: &Survey<'a>, last: &Appointment) -> Option<&'a String> {
    let member = survey.member(last.primary).filter(|member| member.ordinal == 0)?;
    let is_restarting =
        member.refuses_connections() && !member.is_terminating() && !member.is_failing(survey.s.now);
    let was_alone = last.in_sync.is_empty() && !survey.servers().any(|server| server.has_copy());
    (is_restarting && was_alone).then_some(&member.name)
}

/// All but those whose every write another server is known to have.
fn candidates<'a>(survey: &Survey<'a>) -> impl Iterator<Item = Server<'a>> {
    // A former primary that is back has all that its replicas have, and may still be taking writes.
    let follows = |replica: Server, primary: Server| {
        primary.node.is_primary() && replica.node.is_in_sync_with(primary.node)
    };
    survey.servers().filter(move |server| {
        let mut others = survey.others(*server);
        !others.any(|other| follows(*server, other) || is_ahead(other, *server))
    })
}

fn ground_of(survey: &Survey, last: &Appointment, newest: Server) -> Ground {
    match copy_time(survey, last, newest) {
        _ if !last.has_served => Ground::First,
        None => Ground::Empty,
        Some(_) if newest.ordinal() == last.primary && !newest.is_live_copy() => Ground::OwnVolume,
        Some(_) => Ground::NewestLeft,
    }
}

fn loading<'a>(survey: &Survey<'a>) -> Option<&'a Member> {
    let server = survey.servers().find(|server| server.node.loading)?;
    Some(server.member)
}

fn awaiting_copy(survey: &Survey, pod: &str) -> Note {
    let and_claim = if survey.s.spec.is_persistent() {
        " and its volume claim"
    } else {
        ""
    };
    Reason::ComparingCopies.note(format!(
        "Shard {} has no primary until {pod} has started and loaded its data, which may be the newest. If that \
         copy is lost, delete the pod {pod}{and_claim}.",
        survey.shard.index
    ))
}
