//! Follows a running server as its replica, and relays its writes to our primary until the cut-over.
//!
//! Our nodes could replicate it themselves, but would have to trust its CA, check no name, and hold its password.

use std::time::{Duration, Instant};
use std::{fs, io, thread};

use jiff::{SignedDuration, Timestamp};

use super::link::Link;
use super::loader::{Loader, Pipeline};
use super::source::{self, Answer, Position, Source};
use super::{Context, Ticker};
use crate::backup::placement::Placement;
use crate::backup::stream::read_write;
use crate::model::job::{CUT_OVER_FILE, Failure, Report, SIGNAL_MOUNT, Success, Upstream};
use crate::model::time::whole_seconds;

/// How often the lag is measured, a lost link tried again, and the cut-over looked for.
const BEAT: Duration = Duration::from_secs(1);

/// A source that is gone for this long in a cut-over has likely been shut down.
const CUT_OVER_PATIENCE: SignedDuration = SignedDuration::from_secs(20);

struct Relay<'a> {
    context: &'a Context,
    loader: Loader<'a>,
    source: Source,
    /// Up to where our primary has been sent the stream.
    position: Position,
    /// `None` while it is lost.
    link: Option<Link>,
    heard_at: Instant,
}

pub fn run(context: &Context, upstream: &Upstream) -> Report {
    let mut relay = Relay::connect(context, upstream).map_err(Failure::before_any_change)?;
    if let Err(cause) = relay.load_snapshot() {
        relay.loader.clean_up();
        return Err(Failure::midway(cause));
    }
    relay
        .follow()
        .and_then(|()| relay.cut_over())
        .map_err(Failure::midway)
}

fn version_of(context: &Context) -> &str {
    context.order.nodes.first().map_or("", |node| &node.version)
}

fn is_told_to_cut_over() -> bool {
    fs::read(format!("{SIGNAL_MOUNT}/{CUT_OVER_FILE}")).is_ok_and(|text| !text.is_empty())
}

impl<'a> Relay<'a> {
    fn connect(context: &'a Context, upstream: &Upstream) -> Result<Relay<'a>, String> {
        let source = Source::new(upstream)?;
        let loader = Loader::connect(context, Placement::of(&context.order, None)?)?;
        let unusable = |why: &dyn std::fmt::Display| {
            format!(
                "The Job cannot follow {}: {why}. Check spec.bootstrap.replicaOf.",
                source.name()
            )
        };
        let (link, answer) = source
            .sync(None, version_of(context))
            .map_err(|error| unusable(&error))?;
        let Answer::Snapshot(position) = answer else {
            return Err(unusable(&"it sends no snapshot"));
        };
        Ok(Relay {
            link: Some(link),
            heard_at: Instant::now(),
            context,
            loader,
            source,
            position,
        })
    }

    fn load_snapshot(&mut self) -> Result<(), String> {
        let subject = format!("The snapshot from {}", self.source.name());
        println!("Loading the snapshot of {}", self.source.name());
        self.loader.empty_nodes()?;
        let link = self.link.as_mut().ok_or("The source was lost.")?;
        let summary = link.read_snapshot(String::new(), &mut self.loader.file(0, None));
        let summary = summary.map_err(|error| error.explain(&subject))?;
        self.loader.check()?;
        self.heard_at = Instant::now();
        self.primary().select(summary.stream_database)
    }

    /// Until the cut-over.
    fn follow(&mut self) -> Result<(), String> {
        println!("Following {}", self.source.name());
        self.loader.progress.is_following = true;
        let mut beat = Ticker::new(BEAT);
        self.beat()?;
        loop {
            self.context.check_not_stopped()?;
            self.advance()?;
            if beat.is_due() {
                if is_told_to_cut_over() {
                    return Ok(());
                }
                self.beat()?;
            }
        }
    }

    /// Applies all that the source has now, though its clients may write on.
    fn cut_over(&mut self) -> Result<Success, String> {
        let (goal, began) = (self.source.offset(), Instant::now());
        while goal.is_none_or(|goal| self.position.offset < goal) {
            self.context.check_not_stopped()?;
            let may_have_more = self.advance()?;
            let lost_at = self.loader.progress.source_lost_at;
            let is_over = match goal {
                Some(_) => lost_at.is_some_and(|at| Timestamp::now().duration_since(at) > CUT_OVER_PATIENCE),
                // A source that gives no offset has no more to give once it is quiet.
                None => !may_have_more || began.elapsed() > source::PATIENCE,
            };
            if is_over {
                break;
            }
        }
        self.loader.await_replicas()?;
        let offset = self.position.offset;
        let remark = match (self.loader.progress.source_lost_at, goal) {
            (Some(since), _) => {
                format!("Its link was down since {since}, so its writes from then on are missing.")
            }
            (None, Some(_)) => format!("Its writes are applied up to offset {offset}."),
            (None, None) => {
                format!("It did not say how far it was. What it had sent is applied, up to offset {offset}.")
            }
        };
        Ok(Success {
            keys: Some(self.loader.count_keys()?),
            remark: Some(remark),
            ..Success::default()
        })
    }

    /// Relays what has come, or tries to get the link back. Returns whether either succeeded.
    fn advance(&mut self) -> Result<bool, String> {
        let Some(mut link) = self.link.take() else {
            return self.reconnect().map(|()| self.link.is_some());
        };
        let before = self.position.offset;
        let received = self.receive(&mut link)?;
        self.primary().flush()?;
        // Only what our primary has applied, so that WAIT on the source means what it says.
        let acknowledgement = redis::cmd("REPLCONF")
            .arg("ACK")
            .arg(self.position.offset)
            .get_packed_command();
        match received.and_then(|()| link.write(&acknowledgement)) {
            Ok(()) => self.link = Some(link),
            Err(error) => {
                println!("Lost {}: {error}", self.source.name());
                self.loader.progress.source_lost_at = Some(whole_seconds(Timestamp::now()));
            }
        }
        Ok(self.position.offset > before)
    }

    /// The outer error is our primary's, and ends the Job. The inner one is the source's.
    fn receive(&mut self, link: &mut Link) -> Result<io::Result<()>, String> {
        match link.has_input_within(BEAT) {
            Ok(true) => self.heard_at = Instant::now(),
            Ok(false) if self.heard_at.elapsed() < source::PATIENCE => return Ok(Ok(())),
            Ok(false) => return Ok(Err(io::ErrorKind::TimedOut.into())),
            Err(error) => return Ok(Err(error)),
        }
        loop {
            let write = match read_write(&mut link.input) {
                Ok(write) => write,
                Err(error) => return Ok(Err(error)),
            };
            self.primary().push_packed(&write.bytes, write.replies)?;
            self.position.offset = self.position.offset.saturating_add(write.length);
            if link.input.buffer().is_empty() || self.heard_at.elapsed() > BEAT {
                return Ok(Ok(()));
            }
        }
    }

    /// A new snapshot would empty the nodes under their readers, so that is left to the operator's next attempt.
    fn reconnect(&mut self) -> Result<(), String> {
        thread::sleep(BEAT);
        match self.source.sync(Some(&self.position), version_of(self.context)) {
            Ok((link, Answer::Continues(history))) => {
                println!("Following {} again", self.source.name());
                self.position.history = history.unwrap_or(self.position.history.clone());
                self.loader.progress.source_lost_at = None;
                (self.link, self.heard_at) = (Some(link), Instant::now());
            }
            Ok((_, Answer::Snapshot(_))) => {
                return Err(format!(
                    "{} no longer has the writes that were missed while its link was down, so all must be loaded \
                     again. Raise its repl-backlog-size and its client-output-buffer-limit for replicas.",
                    self.source.name()
                ));
            }
            Err(error) => println!("Cannot reach {}: {error}", self.source.name()),
        }
        Ok(())
    }

    fn beat(&mut self) -> Result<(), String> {
        let source_offset = self.link.as_ref().and_then(|_| self.source.offset());
        self.loader.progress.lag = source_offset.map(|offset| offset.saturating_sub(self.position.offset));
        self.loader.progress.keys = self.loader.count_keys()?;
        self.loader.show_progress()
    }

    fn primary(&mut self) -> &mut Pipeline<'a> {
        &mut self.loader.nodes[0]
    }
}
