//! Finds resources in whichever kind has them.
//!
//! A kind whose CRD is missing, or that the user may not read, is passed over. Any other failure is an
//! error, since that kind might have had the answer.

use std::fmt;

use futures::future::join_all;
use serde_json::Value;
use valkey_tls_operator::api::{Resource, ResourceKind};

use crate::args::Selection;
use crate::connect::Connection;
use crate::kinds::{self, Definition};
use crate::outcome::{Failure, Obstacle, Outcome};
use crate::output::{self, series};

/// `NAME` or `KIND/NAME`, from the command line.
#[derive(Clone)]
pub struct Reference {
    pub kind: Option<ResourceKind>,
    pub name: String,
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Some(kind) => f.write_str(&qualified(kind, &self.name)),
            None => f.write_str(&self.name),
        }
    }
}

pub fn qualified(kind: ResourceKind, name: &str) -> String {
    format!("{}/{name}", Definition::of(kind).short_name)
}

/// What the API server said for each of several kinds.
pub struct Answers<T> {
    pub given: Vec<(ResourceKind, T)>,
    passed_over: Vec<(ResourceKind, Failure)>,
}

impl<T> Answers<T> {
    async fn gather(kinds: &[ResourceKind], ask: impl AsyncFn(ResourceKind) -> Outcome<T>) -> Outcome<Self> {
        let outcomes = join_all(kinds.iter().map(|kind| ask(*kind))).await;
        let (mut given, mut passed_over) = (Vec::new(), Vec::new());
        for (kind, outcome) in kinds.iter().copied().zip(outcomes) {
            match outcome {
                Ok(answer) => given.push((kind, answer)),
                Err(failure) if failure.obstacle.is_some() => passed_over.push((kind, failure)),
                Err(failure) => return Err(failure),
            }
        }
        Ok(Self { given, passed_over })
    }

    pub fn kinds_with(&self, obstacle: Obstacle) -> Vec<ResourceKind> {
        let matching = self
            .passed_over
            .iter()
            .filter(|(_, failure)| failure.obstacle == Some(obstacle));
        matching.map(|(kind, _)| *kind).collect()
    }

    /// Why no kind answered. A missing permission says more than a missing object, and that more than a
    /// missing CRD.
    fn most_telling_failure(self) -> Failure {
        let failures = self.passed_over.into_iter().map(|(_, failure)| failure);
        failures
            .min_by_key(|failure| failure.obstacle)
            .unwrap_or_else(|| Failure::error("no kind was asked"))
    }
}

impl Answers<Vec<Resource>> {
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.given.iter().flat_map(|(_, resources)| resources)
    }

    /// The kinds that were listed, such as `Valkey or ValkeyPool`.
    pub fn any_kind(&self) -> String {
        series(self.given.iter().map(|(kind, _)| kind), "or")
    }

    /// Says on standard error which kinds the user may not list. `place` is empty, or starts with a space.
    pub fn remark_on_forbidden(&self, place: &str) {
        let forbidden = self.kinds_with(Obstacle::Forbidden);
        if !forbidden.is_empty() {
            let kinds = series(forbidden, "or");
            output::remark(&format!("Any {kinds} is left out: you may not list them{place}."));
        }
    }
}

pub async fn find(connection: &Connection, wanted: &Reference) -> Outcome<Resource> {
    let name = &wanted.name;
    let mut answers = read_in(connection, &kinds::named_or_all(wanted.kind), name).await?;
    if answers.given.len() > 1 {
        return Err(ambiguous(&answers, &connection.namespace, name));
    }
    match answers.given.pop() {
        Some((_, resource)) => Ok(resource),
        None => Err(not_found(answers, &connection.namespace, name)),
    }
}

/// Changes a ValkeyCluster without reading it, so that the permission to patch it is enough.
pub async fn patch(connection: &Connection, wanted: &Reference, patch: Value) -> Outcome<Resource> {
    let kind = match wanted.kind {
        Some(kind) => kind,
        None if is_in_another_kind(connection, &wanted.name).await? => find(connection, wanted).await?.kind,
        None => ResourceKind::ValkeyCluster,
    };
    match connection.patch_resource(kind, &wanted.name, patch).await {
        Err(failure) if matches!(failure.obstacle, Some(Obstacle::NoObject | Obstacle::NoCrd)) => {
            Err(find(connection, wanted).await.err().unwrap_or(failure))
        }
        outcome => outcome,
    }
}

/// Fails if no kind can be listed.
pub async fn list(
    connection: &Connection,
    kinds: &[ResourceKind],
    selection: &Selection,
) -> Outcome<Answers<Vec<Resource>>> {
    let answers = Answers::gather(kinds, async |kind| connection.resources(kind, selection).await).await?;
    if answers.given.is_empty() {
        return Err(answers.most_telling_failure());
    }
    Ok(answers)
}

async fn read_in(connection: &Connection, kinds: &[ResourceKind], name: &str) -> Outcome<Answers<Resource>> {
    Answers::gather(kinds, async |kind| connection.resource(kind, name).await).await
}

async fn is_in_another_kind(connection: &Connection, name: &str) -> Outcome<bool> {
    let mut others = ResourceKind::ALL.to_vec();
    others.retain(|kind| !kind.is_cluster());
    Ok(!read_in(connection, &others, name).await?.given.is_empty())
}

fn ambiguous(answers: &Answers<Resource>, namespace: &str, name: &str) -> Failure {
    let kinds = || answers.given.iter().map(|(kind, _)| *kind);
    Failure::error(format!(
        "{namespace}/{name} is the name of {}. Say which: {}",
        series(kinds().map(|kind| format!("a {kind}")), "and"),
        series(kinds().map(|kind| qualified(kind, name)), "or"),
    ))
}

fn not_found(answers: Answers<Resource>, namespace: &str, name: &str) -> Failure {
    let searched = answers.kinds_with(Obstacle::NoObject);
    if searched.is_empty() {
        return answers.most_telling_failure();
    }
    let mut message = format!("{} {namespace}/{name} was not found", series(searched, "or"));
    let forbidden = answers.kinds_with(Obstacle::Forbidden);
    if !forbidden.is_empty() {
        message += &format!(", and you may not read a {}", series(forbidden, "or"));
    }
    Failure::error(message)
}
