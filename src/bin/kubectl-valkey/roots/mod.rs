//! `roots`: may I retire this CA? It reads only the resources' status.

mod doubts;
mod root;
mod stake;
mod text;
mod verdict;

use std::path::Path;

use jiff::Timestamp;
use valkey_tls_operator::api::ResourceKind;
use valkey_tls_operator::pki;

use self::root::Root;
use self::verdict::{Survey, Verdict};
use crate::connect::Connection;
use crate::files::Loaded;
use crate::outcome::{Exit, Failure, Obstacle, Outcome};
use crate::output::{self, series};
use crate::summary::Summary;
use crate::{args, lookup};

pub async fn run(connection: &Connection, args: &args::Roots) -> Outcome<Exit> {
    let from_file = args.ca.as_deref().map(read_root).transpose()?;
    let lists = lookup::list(connection, &ResourceKind::ALL, &args.selection).await?;
    let now = Timestamp::now();
    let mut summaries: Vec<_> = lists
        .resources()
        .map(|resource| Summary::new(resource, now))
        .collect();
    summaries.sort_by_cached_key(Summary::full_name);
    let survey = Survey::new(
        &summaries,
        &lists.kinds_with(Obstacle::Forbidden),
        connection.describe(&args.selection),
        now,
    );

    let known = Root::all_in(&summaries);
    let asked = match &args.fingerprint {
        Some(start) => Some(with_fingerprint(&known, start)?),
        None => from_file,
    };
    let is_about_one = asked.is_some();
    let report = survey.report(asked.map_or(known, |root| vec![root]));
    output::print(&match args.output {
        Some(format) => output::serialise(format, &report)?,
        None if is_about_one => text::details(&report, now),
        None => text::overview(&report, now),
    });
    let may_retire = report.roots.iter().all(|root| root.verdict == Verdict::MayRetire);
    Ok(Exit::success_if(!is_about_one || may_retire))
}

fn read_root(path: &Path) -> Outcome<Root> {
    let file = Loaded::read(path)?;
    let anchors =
        pki::read_every_anchor(&file.entry()).map_err(|problem| Failure::error(problem.to_string()))?;
    match &anchors[..] {
        [(root, _)] => Ok(root.into()),
        [] => Err(Failure::error(format!("{} holds no CA certificate", file.label))),
        several => Err(Failure::error(format!(
            "{} holds {} CA certificates. Ask about one at a time",
            file.label,
            several.len()
        ))),
    }
}

/// One that no status names is no error, since that is how a root ends.
fn with_fingerprint(known: &[Root], start: &str) -> Outcome<Root> {
    let matching: Vec<_> = known
        .iter()
        .filter(|root| root.fingerprint.starts_with(start))
        .collect();
    match matching[..] {
        [] => Ok(Root {
            fingerprint: start.to_owned(),
            ..Root::default()
        }),
        [root] => Ok(root.clone()),
        _ => Err(Failure::error(format!(
            "{start} is the start of {}. Give more digits",
            series(
                matching.iter().map(|root| output::harmless(&root.fingerprint)),
                "and"
            )
        ))),
    }
}
