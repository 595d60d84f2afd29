//! The four conditions before they are written down, and what they come to together.

use super::Before;
use crate::api::Condition;
use crate::model::reason::{Note, Reason};
use crate::model::time::whole_seconds;

/// A message takes no further note once it has this many bytes.
const LONGEST_MESSAGE: usize = 4000;

/// A condition's value, and all that there is to say about it. The first note gives the reason.
pub struct Verdict {
    pub holds: bool,
    pub notes: Vec<Note>,
}

impl Verdict {
    pub fn new(holds: bool, note: Note) -> Verdict {
        Verdict {
            holds,
            notes: vec![note],
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        self.notes.first().map(|note| note.reason)
    }

    pub fn to_condition(&self, kind: &str, before: Before) -> Condition {
        let status = if self.holds { "True" } else { "False" };
        let last_transition_time = match before.status.condition(kind) {
            Some(old) if old.status == status => old.last_transition_time,
            _ => Some(whole_seconds(before.now)),
        };
        Condition {
            kind: kind.to_owned(),
            status: status.to_owned(),
            reason: self.reason().map(|reason| reason.to_string()).unwrap_or_default(),
            message: self.message(),
            observed_generation: before.generation,
            last_transition_time,
        }
    }

    fn message(&self) -> String {
        let mut message = String::new();
        for note in &self.notes {
            if message.len() >= LONGEST_MESSAGE || message.contains(&note.message) {
                continue;
            }
            if !message.is_empty() {
                message.push(' ');
            }
            message += &note.message;
        }
        message
    }
}

pub struct Verdicts {
    pub ready: Verdict,
    pub tls_ready: Verdict,
    pub progressing: Verdict,
    pub degraded: Verdict,
}

impl Verdicts {
    pub fn to_conditions(&self, before: Before) -> Vec<Condition> {
        vec![
            self.ready.to_condition("Ready", before),
            self.tls_ready.to_condition("TLSReady", before),
            self.progressing.to_condition("Progressing", before),
            self.degraded.to_condition("Degraded", before),
        ]
    }

    /// The one that gives `status.reason`. A cause goes before its effects.
    pub fn most_telling(&self) -> &Verdict {
        let is_stalled_by_tls = self.degraded.reason() == Some(Reason::Stalled) && !self.tls_ready.holds;
        if self.degraded.holds && !is_stalled_by_tls {
            &self.degraded
        } else if !self.tls_ready.holds {
            &self.tls_ready
        } else if self.progressing.holds {
            &self.progressing
        } else {
            &self.ready
        }
    }

    /// Adds an event for what the conditions say for the first time.
    pub fn add_news(&self, events: &mut Vec<Note>, before: Before) {
        let old_conditions = &before.status.conditions;
        for verdict in [&self.tls_ready, &self.ready, &self.degraded, &self.progressing] {
            for note in &verdict.notes {
                let is_known = old_conditions
                    .iter()
                    .any(|old| old.message.contains(&note.message));
                if deserves_event(note.reason) && !is_known && !events.contains(note) {
                    events.push(note.clone());
                }
            }
        }
    }
}

fn deserves_event(reason: Reason) -> bool {
    match reason {
        // It was published when its step was taken.
        Reason::PrimaryLost | Reason::BackupFailed => false,
        Reason::Serving | Reason::Paused | Reason::OutsideWindow => true,
        _ => reason.is_warning(),
    }
}
