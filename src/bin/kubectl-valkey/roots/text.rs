//! The report, for people to read.

use jiff::Timestamp;

use super::doubts::Doubt;
use super::stake::Stake;
use super::verdict::{Judged, Report, Verdict};
use crate::output::{self, Tone, count, field, harmless, section, short, some_of};
use crate::{status_tables, summary, time};

/// One row for each root.
pub fn overview(report: &Report, now: Timestamp) -> String {
    let row = |judged: &Judged| {
        let using = || judged.resources.iter().filter(|stake| stake.is_in_use());
        let trusting: Vec<_> = judged
            .resources
            .iter()
            .filter(|stake| stake.trusted_for.is_some())
            .collect();
        // One resource with no date trusts it for good.
        let ends: Option<Vec<_>> = trusting.iter().map(|stake| stake.retire_at).collect();
        [
            harmless(short(&judged.root.fingerprint)),
            subject(judged),
            time::cell(judged.root.not_after, now),
            names(using()),
            time::cell(using().filter_map(|stake| stake.leaves_not_after).max(), now),
            names(trusting.into_iter()),
            time::cell(ends.and_then(|ends| ends.into_iter().max()), now),
            verdict(judged.verdict),
        ]
    };
    let heading = [
        "ROOT",
        "SUBJECT",
        "EXPIRES",
        "USED BY",
        "LEAVES END",
        "TRUSTED BY",
        "TRUST ENDS",
        "VERDICT",
    ];
    let mut text = searched(report);
    text += &section(heading, report.roots.iter().map(row));

    let general = report.doubts.iter().map(|doubt| ("any", doubt));
    let undecided = report
        .roots
        .iter()
        .filter(|judged| judged.verdict == Verdict::Unknown);
    let own = undecided.flat_map(|judged| {
        judged
            .doubts
            .iter()
            .map(|doubt| (short(&judged.root.fingerprint), doubt))
    });
    text + &doubts(general.chain(own))
}

/// One row for each resource that has to do with the root.
pub fn details(report: &Report, now: Timestamp) -> String {
    let mut text = String::new();
    for judged in &report.roots {
        text += &field("Root", harmless(&judged.root.fingerprint));
        if let Some(end) = judged.root.not_after {
            text += &field("Subject", subject(judged));
            text += &field("Expiry", time::date(end, now));
        }
        text += &searched(report);
        text += &field(
            "Verdict",
            format!("{}: {}", verdict(judged.verdict), explanation(judged)),
        );
        let heading = [
            "RESOURCE",
            "SERVING",
            "PEERS",
            "USERS",
            "LEAVES END",
            "NEWEST",
            "TRUSTED FOR",
            "TRUST ENDS",
        ];
        text += &section(
            heading,
            judged.resources.iter().map(|stake| stake_row(stake, now)),
        );
        let general = report.doubts.iter().map(|doubt| ("any", doubt));
        text += &doubts(general.chain(judged.doubts.iter().map(|doubt| ("this", doubt))));
    }
    text
}

fn searched(report: &Report) -> String {
    field(
        "Looked at",
        format!("{} {}", count(report.resources, "resource"), report.scope),
    )
}

fn subject(judged: &Judged) -> String {
    harmless(output::subject(
        judged.root.subject.as_deref().unwrap_or_default(),
    ))
}

fn verdict(verdict: Verdict) -> String {
    match verdict {
        Verdict::InUse => Tone::Bad.paint("In use"),
        Verdict::Unknown => Tone::Busy.paint("Unknown"),
        Verdict::MayRetire => Tone::Good.paint("May retire"),
    }
}

fn explanation(judged: &Judged) -> String {
    let using = judged.resources.iter().filter(|stake| stake.is_in_use());
    match judged.verdict {
        Verdict::InUse => format!("certificates of {} are under it.", count(using.count(), "resource")),
        Verdict::Unknown => "no certificate was seen under it, but not all is known.".into(),
        Verdict::MayRetire if judged.root.subject.is_none() => {
            "no resource names a root with this fingerprint.\n\
             Nor would one name an intermediate, or a CA since renewed with its old key: ask about those with --ca FILE."
                .into()
        }
        Verdict::MayRetire if judged.resources.is_empty() => "no resource uses or trusts it.".into(),
        Verdict::MayRetire => "no certificate is under it, though nodes still trust it.".into(),
    }
}

fn full_name(stake: &Stake) -> String {
    summary::full_name(stake.kind, &stake.namespace, &stake.name)
}

/// The name of one, or the number of several.
fn names<'a>(stakes: impl Iterator<Item = &'a Stake>) -> String {
    match stakes.collect::<Vec<_>>()[..] {
        [] => "-".into(),
        [only] => full_name(only),
        ref several => count(several.len(), "resource"),
    }
}

fn stake_row(stake: &Stake, now: Timestamp) -> [String; 8] {
    let nodes = |number| {
        if number == 0 {
            "-".into()
        } else {
            count(number, "pod")
        }
    };
    [
        full_name(stake),
        nodes(stake.serving_nodes),
        nodes(stake.peer_nodes),
        if stake.users.is_empty() {
            "-".into()
        } else {
            harmless(&some_of(&stake.users))
        },
        time::cell(stake.leaves_not_after, now),
        if stake.offered { "yes" } else { "no" }.into(),
        stake.trusted_for.map_or("-", status_tables::purpose).into(),
        time::cell(stake.retire_at, now),
    ]
}

/// Each comes with a word for the root that it is about.
fn doubts<'a>(doubts: impl Iterator<Item = (&'a str, &'a Doubt)>) -> String {
    let row = |(root, doubt): (&str, &Doubt)| {
        [root, doubt.resource.as_deref().unwrap_or("-"), &doubt.message].map(harmless)
    };
    section(["ROOT", "RESOURCE", "WHAT IS NOT KNOWN"], doubts.map(row))
}
