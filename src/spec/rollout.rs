//! When restarts may happen, and how many at once.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Schedule, duration, invalid};
use crate::api;
use crate::model::reason::Note;

#[derive(Clone, Debug)]
pub struct Rollout {
    pub max_parallel_shards: usize,
    pub paused: bool,
    windows: Vec<Window>,
    /// A block that cannot be read pauses restarts, since its author meant to limit them.
    pub problem: Option<Note>,
}

#[derive(Clone, Debug)]
struct Window {
    schedule: Schedule,
    duration: SignedDuration,
}

impl Rollout {
    pub(super) fn check(written: Option<&api::Rollout>, shards: u32) -> Rollout {
        let read = |written: &api::Rollout| {
            Ok(Rollout {
                max_parallel_shards: parallel_shards(written.max_parallel_shards.as_ref(), shards)?,
                paused: written.paused.unwrap_or(false),
                windows: written
                    .windows
                    .iter()
                    .flatten()
                    .map(Window::check)
                    .collect::<Result<_, _>>()?,
                problem: None,
            })
        };
        read(written.unwrap_or(&api::Rollout::default())).unwrap_or_else(|problem| Rollout {
            max_parallel_shards: 1,
            paused: true,
            windows: Vec::new(),
            problem: Some(problem),
        })
    }

    /// The first moment from `now` on that lies in a window.
    pub fn next_opening(&self, now: Timestamp) -> Timestamp {
        let unrestricted = if self.windows.is_empty() {
            now
        } else {
            Timestamp::MAX
        };
        self.windows
            .iter()
            .filter_map(|window| window.next_opening(now))
            .min()
            .unwrap_or(unrestricted)
    }
}

fn parallel_shards(written: Option<&IntOrString>, shards: u32) -> Result<usize, Note> {
    let shards = shards as usize;
    let count = match written {
        None => Some(shards / 4),
        Some(IntOrString::Int(count)) => usize::try_from(*count).ok(),
        Some(IntOrString::String(text)) => match text.strip_suffix('%') {
            Some(percent) => percent
                .parse::<usize>()
                .ok()
                .map(|percent| shards * percent.min(100) / 100),
            None => text.parse().ok(),
        },
    };
    let fix = "spec.rollout.maxParallelShards must be a count or a percentage, such as 2 or 25%.";
    count.map(|count| count.max(1)).ok_or_else(|| invalid(fix.into()))
}

impl Window {
    fn check(written: &api::Window) -> Result<Window, Note> {
        let refuse = |what: String| {
            invalid(format!(
                "spec.rollout.windows: {what}. Restarts are held until then."
            ))
        };
        let text = &written.schedule;
        let window = Window {
            schedule: Schedule::parse(text, written.time_zone.as_deref()).map_err(refuse)?,
            duration: duration(&written.duration),
        };
        if window.duration.is_zero() || window.next_opening(Timestamp::UNIX_EPOCH).is_none() {
            return Err(refuse(format!(
                "the window {text:?} never opens; mend its schedule or duration"
            )));
        }
        Ok(window)
    }

    fn next_opening(&self, now: Timestamp) -> Option<Timestamp> {
        let earliest_start = now.checked_sub(self.duration).ok()?;
        Some(self.schedule.first_after(earliest_start)?.max(now))
    }
}
