//! From a primary that is called down to its successor: agreement, votes, promotion and the other replicas.

use super::watch::{Entry, Failover, Opinion, Stage, Vote};
use crate::world::{Ms, Place, SECOND, World, pod_name, say};

const OPINION_LASTS: Ms = 5 * SECOND;
const ELECTION_TIMEOUT: Ms = 10 * SECOND;

impl World {
    pub(super) fn judge_primary(&mut self, at: usize, shard: u32) {
        let now = self.now;
        let watch = self.watch_mut(at, shard);
        watch
            .opinions
            .retain(|_, opinion| now - opinion.at <= OPINION_LASTS);
        let accusers = 1 + watch.opinions.values().filter(|opinion| opinion.is_down).count();
        watch.is_agreed_down = watch.primary.is_down && accusers >= watch.quorum;
        let is_rested = watch
            .attempted_at
            .is_none_or(|at| now - at >= 2 * watch.failover_timeout);
        if watch.is_agreed_down && watch.failover.is_none() && is_rested {
            self.stand_for_leader(at, shard);
            // Its requests are slow, so that another may stand too and the vote may split.
            if self.dice.percent(self.weather.slow_gossip / 2) {
                return;
            }
        }
        if let Some(failover) = self.watch(at, shard).failover {
            self.advance_failover(at, shard, failover);
        }
        if self.watch(at, shard).primary.is_down {
            self.ask_fellows(at, shard);
        }
    }

    fn stand_for_leader(&mut self, at: usize, shard: u32) {
        let (now, desync) = (self.now, self.dice.between(0, SECOND));
        let sentinel = &mut self.sentinels.running[at];
        sentinel.current_epoch += 1;
        let (epoch, name, ordinal) = (sentinel.current_epoch, sentinel.name(), sentinel.place.1);
        say!(self, "{name} tries a failover of shard {shard} in epoch {epoch}");
        let watch = self.watch_mut(at, shard);
        watch.attempted_at = Some(now + desync);
        watch.failover = Some(Failover {
            epoch,
            stage: Stage::Election,
            stage_since: now,
        });
        self.vote(at, shard, ordinal, epoch);
        self.note_news();
        self.bus_round_by(now + 100);
    }

    /// `IS-PRIMARY-DOWN-BY-ADDR`, which during a failover asks for a vote too.
    fn ask_fellows(&mut self, at: usize, shard: u32) {
        let (sentinel, watch) = (&self.sentinels.running[at], self.watch(at, shard));
        let (primary, is_standing) = (watch.primary.place, watch.failover.is_some());
        let (ordinal, epoch) = (sentinel.place.1, sentinel.current_epoch);
        let fellows = sentinel.fellows.iter();
        for fellow in Vec::from_iter(fellows.filter_map(|entry| self.linked_fellow(at, entry))) {
            let theirs = self.sentinels.running[fellow].watches.get(&shard);
            let theirs = theirs.filter(|theirs| theirs.primary.place == primary);
            let (is_known, is_down) = (theirs.is_some(), theirs.is_some_and(|it| it.primary.is_down));
            let vote = if is_known && is_standing {
                self.vote(fellow, shard, ordinal, epoch)
            } else {
                Vote::default()
            };
            let opinion = Opinion {
                at: self.now,
                is_down,
                vote,
            };
            let voter = self.sentinels.running[fellow].place.1;
            self.watch_mut(at, shard).opinions.insert(voter, opinion);
        }
    }

    /// `sentinelVoteLeader`: the first to ask in an epoch gets the vote.
    fn vote(&mut self, at: usize, shard: u32, candidate: u32, epoch: u64) -> Vote {
        let later = self.now + self.dice.between(0, SECOND);
        let sentinel = &mut self.sentinels.running[at];
        sentinel.current_epoch = sentinel.current_epoch.max(epoch);
        let watch = sentinel.watches.get_mut(&shard).unwrap();
        if watch.vote.epoch < epoch && sentinel.current_epoch == epoch {
            let leader = Some(candidate);
            watch.vote = Vote { leader, epoch };
            if candidate != sentinel.place.1 {
                watch.attempted_at = Some(later);
            }
        }
        watch.vote
    }

    /// `sentinelGetLeader`. Its fellows' votes count in its current epoch, which may have passed that of the failover.
    fn is_elected(&self, at: usize, shard: u32, epoch: u64) -> bool {
        let (sentinel, watch) = (&self.sentinels.running[at], self.watch(at, shard));
        let vote_in = |epoch| Vote {
            leader: Some(sentinel.place.1),
            epoch,
        };
        let opinions = watch.opinions.values();
        let won = opinions.filter(|opinion| opinion.vote == vote_in(sentinel.current_epoch));
        won.count() + usize::from(watch.vote == vote_in(epoch)) >= sentinel.needed()
    }

    fn advance_failover(&mut self, at: usize, shard: u32, failover: Failover) {
        let (watch, now) = (self.watch(at, shard), self.now);
        let is_overdue = now - failover.stage_since > watch.failover_timeout;
        match failover.stage {
            Stage::Election if self.is_elected(at, shard, failover.epoch) => {
                let heir = watch.best_replica(now).map(|heir| Stage::Chosen(heir.place));
                self.enter_stage(at, shard, heir);
            }
            Stage::Chosen(heir) if watch.entry(heir).connection.is_some() => {
                self.send_replicaof(at, heir, None);
                self.enter_stage(at, shard, Some(Stage::AwaitingPromotion(heir)));
            }
            Stage::Repointing(heir) => self.repoint_replicas(at, heir, is_overdue),
            Stage::Election
                if watch
                    .attempted_at
                    .is_some_and(|at| now - at <= ELECTION_TIMEOUT.min(watch.failover_timeout)) => {}
            Stage::Election => self.enter_stage(at, shard, None),
            _ if is_overdue => self.enter_stage(at, shard, None),
            _ => {}
        }
    }

    /// With no stage, the failover is given up.
    fn enter_stage(&mut self, at: usize, shard: u32, stage: Option<Stage>) {
        let (name, stage_since) = (self.sentinels.running[at].name(), self.now);
        say!(self, "{name}: the failover of shard {shard} is at {stage:?}");
        let watch = self.watch_mut(at, shard);
        watch.failover = watch.failover.zip(stage).map(|(failover, stage)| Failover {
            stage,
            stage_since,
            ..failover
        });
        self.note_news();
    }

    /// A listed replica reports that it is a primary. If it is the chosen one, this is the decision.
    pub(super) fn see_promotion(&mut self, at: usize, server: usize) {
        let heir = self.servers[server].place;
        let watch = self.watch_mut(at, heir.0);
        let Some(failover) = watch
            .failover
            .filter(|it| it.stage == Stage::AwaitingPromotion(heir))
        else {
            return;
        };
        watch.epoch = failover.epoch;
        self.enter_stage(at, heir.0, Some(Stage::Repointing(heir)));
        self.sentinels.running[at].hello_due = self.now + self.dice.between(0, 100);
        self.bus_round_by(self.now + 100);
        self.note_decision_of_sentinels(server, failover.epoch);
    }

    /// One at a time, as `parallel-syncs 1` has it. The failover cannot end while its new primary is down.
    fn repoint_replicas(&mut self, at: usize, heir: Place, is_overdue: bool) {
        let (watch, now) = (self.watch(at, heir.0), self.now);
        let is_left = |replica: &&Entry| {
            let follows = replica.report.upstream == Some(heir) && replica.report.link_is_up;
            replica.place != heir && !replica.is_down && !(replica.is_repointed && follows)
        };
        let left = Vec::from_iter(watch.replicas.iter().filter(is_left).copied());
        let is_over = (left.is_empty() || is_overdue) && !watch.entry(heir).is_down;
        let untold = left
            .iter()
            .filter(|replica| !replica.is_repointed && replica.connection.is_some());
        let is_one_syncing = left.iter().any(|replica| replica.is_repointed);
        let turns = if is_over {
            left.len()
        } else {
            usize::from(!is_one_syncing)
        };
        for replica in untold.take(turns) {
            self.watch_mut(at, heir.0).entry_mut(replica.place).is_repointed = true;
            self.send_replicaof(at, replica.place, Some(heir));
        }
        if is_over {
            say!(
                self,
                "{}: +switch-master {}",
                self.sentinels.running[at].name(),
                pod_name(heir)
            );
            self.watch_mut(at, heir.0).switch_to(heir, now);
            self.note_news();
        }
    }
}
