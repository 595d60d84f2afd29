//! What many rotations come to.

use serde::Serialize;

use super::rotation::{Rotation, Stage};
use crate::outcome::Exit;
use crate::output::{count, harmless, section};

#[derive(Serialize)]
pub struct List<'a> {
    pub items: &'a [Rotation],
}

/// In the order in which they are counted.
const WORDS: [&str; 9] = [
    "done",
    "planned",
    "requested",
    "under way",
    "queued",
    "waiting",
    "timed out",
    "failed",
    "refused",
];

fn word(rotation: &Rotation) -> &'static str {
    match rotation.stage {
        Stage::Planned => "planned",
        Stage::Refused => "refused",
        Stage::Requested => "requested",
        Stage::Done => "done",
        Stage::Failed => "failed",
        Stage::TimedOut => "timed out",
    }
}

/// Such as `30 resources: 3 done, 10 under way, 17 queued`.
fn counts(rotations: &[Rotation], word_for: impl Fn(&Rotation) -> &'static str) -> String {
    let part = |word| {
        let number = rotations
            .iter()
            .filter(|rotation| word_for(rotation) == word)
            .count();
        (number > 0).then(|| format!("{number} {word}"))
    };
    let parts: Vec<_> = WORDS.into_iter().filter_map(part).collect();
    format!("{}: {}", count(rotations.len(), "resource"), parts.join(", "))
}

pub fn progress(rotations: &[Rotation]) -> String {
    counts(rotations, |rotation| match rotation.stage {
        Stage::Requested if rotation.is_queued() => "queued",
        Stage::Requested if rotation.waits_on_purpose() => "waiting",
        Stage::Requested => "under way",
        _ => word(rotation),
    })
}

/// A table of those that need a look, and the counts.
pub fn ending(rotations: &[Rotation], is_dry_run: bool) -> String {
    let row = |rotation: &Rotation| {
        [
            rotation.summary.full_name(),
            word(rotation).into(),
            harmless(&rotation.message),
        ]
    };
    let listed = rotations
        .iter()
        .filter(|rotation| !matches!(rotation.stage, Stage::Done | Stage::Requested));
    let table = section(["RESOURCE", "OUTCOME", "DETAIL"], listed.map(row));
    let mut text = format!("{table}\n{}.", counts(rotations, word));
    if is_dry_run {
        text.insert_str(
            0,
            "Dry run: would ask cert-manager to renew the Certificate of each that is planned.\n",
        );
    } else if rotations.iter().any(|rotation| rotation.stage == Stage::TimedOut) {
        text += " The requests stand: see kubectl valkey status.";
    }
    text
}

/// A failure goes before a timeout, since waiting longer will not mend it.
pub fn exit(rotations: &[Rotation]) -> Exit {
    let has = |stage| rotations.iter().any(|rotation| rotation.stage == stage);
    if has(Stage::Failed) || has(Stage::Refused) {
        Exit::Negative
    } else if has(Stage::TimedOut) {
        Exit::TimedOut
    } else {
        Exit::Success
    }
}
