//! `rotate -l`: asks for the renewal of many resources, and follows them all by one list of each kind.

mod rotation;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::core::ApiResource;
use valkey_tls_operator::api::ResourceKind;
use valkey_tls_operator::api::cert_manager::{Certificate, CertificateStatus};
use valkey_tls_operator::model::names::{MANAGED_BY_LABEL, OPERATOR};

use self::rotation::{Rotation, Stage};
use crate::args::{Manner, Selection};
use crate::connect::Connection;
use crate::console::Console;
use crate::follow::{LONG_SILENCE, POLL_INTERVAL};
use crate::outcome::{Exit, Failure, Obstacle, Outcome};
use crate::output::{self, count};
use crate::{kinds, lookup, renewal, time};

const REQUESTS_AT_ONCE: usize = 8;
/// A longer list is read less often: that of 1,000 resources every 10 s.
const PAUSE_PER_RESOURCE: Duration = Duration::from_millis(10);

pub async fn run(connection: &Connection, selection: &Selection, manner: &Manner) -> Outcome<Exit> {
    let mut rotations = select(connection, selection).await?;
    if manner.dry_run {
        rotations
            .iter_mut()
            .for_each(|rotation| rotation.plan(Timestamp::now()));
    } else {
        let mut follower = Follower {
            connection,
            selection,
            console: Console::new(manner),
            may_list_certificates: true,
        };
        follower.request(&mut rotations).await;
        if manner.wait {
            follower
                .follow_for(time::limit(manner.timeout), &mut rotations)
                .await?;
        }
    }
    output::print(&match manner.output {
        Some(format) => output::serialise(format, &tally::List { items: &rotations })?,
        None => tally::ending(&rotations, manner.dry_run),
    });
    Ok(tally::exit(&rotations))
}

async fn select(connection: &Connection, selection: &Selection) -> Outcome<Vec<Rotation>> {
    let lists = lookup::list(connection, &ResourceKind::ALL, selection).await?;
    let place = connection.describe(selection);
    lists.remark_on_forbidden(&format!(" {place}"));
    let now = Timestamp::now();
    let mut rotations: Vec<_> = lists
        .resources()
        .map(|resource| Rotation::new(resource, now))
        .collect();
    if rotations.is_empty() {
        return Err(Failure::error(format!(
            "no {} was found {place}",
            lists.any_kind()
        )));
    }
    rotations.sort_by_cached_key(|rotation| rotation.summary.full_name());
    Ok(rotations)
}

struct Follower<'a> {
    connection: &'a Connection,
    selection: &'a Selection,
    console: Console<'a>,
    may_list_certificates: bool,
}

impl Follower<'_> {
    async fn request(&mut self, rotations: &mut [Rotation]) {
        let connection = self.connection;
        let requests = rotations.iter_mut().map(async |rotation| {
            let connection = connection.in_namespace(&rotation.summary.namespace);
            let answer = renewal::request(&connection, &rotation.summary).await;
            rotation.begin(answer)
        });
        let mut answers = stream::iter(requests).buffered(REQUESTS_AT_ONCE);
        let mut asked = 0;
        while let Some(refusal) = answers.next().await {
            match refusal {
                Some(line) => self.console.tell(&line),
                None => asked += 1,
            }
        }
        let certificates = count(asked, "Certificate");
        self.console
            .tell(&format!("Asked cert-manager to renew {certificates}"));
    }

    async fn follow_for(&mut self, limit: Duration, rotations: &mut [Rotation]) -> Outcome<()> {
        let in_time = tokio::time::timeout(limit, self.follow(rotations)).await;
        self.console.draw("");
        rotations.iter_mut().for_each(Rotation::time_out);
        in_time.unwrap_or(Ok(()))
    }

    async fn follow(&mut self, rotations: &mut [Rotation]) -> Outcome<()> {
        let pause =
            POLL_INTERVAL + PAUSE_PER_RESOURCE.saturating_mul(rotations.len().try_into().unwrap_or(u32::MAX));
        let (mut told, mut told_at) = (String::new(), Instant::now());
        let mut last_failure = None;
        loop {
            match self.look(rotations).await {
                Ok(()) => last_failure = None,
                Err(failure) if !failure.is_transient => return Err(failure),
                Err(failure) if last_failure.as_ref() == Some(&failure.message) => {}
                Err(failure) => {
                    self.console.tell(&format!("Trying again: {}", failure.message));
                    last_failure = Some(failure.message);
                }
            }
            if !rotations.iter().any(Rotation::is_under_way) {
                return Ok(());
            }
            let progress = tally::progress(rotations);
            if progress != told && told_at.elapsed() >= LONG_SILENCE {
                self.console.tell(&progress);
                (told, told_at) = (progress.clone(), Instant::now());
            }
            self.console
                .draw(&format!("{}  {progress}", self.console.clock()));
            tokio::time::sleep(pause).await;
        }
    }

    async fn look(&mut self, rotations: &mut [Rotation]) -> Outcome<()> {
        let mut certificates = BTreeMap::new();
        if self.may_list_certificates && rotations.iter().any(Rotation::awaits_certificate) {
            certificates = self.certificates().await?;
        }
        let under_way = rotations.iter().filter(|rotation| rotation.is_under_way());
        let kinds: BTreeSet<_> = under_way.map(|rotation| rotation.summary.kind).collect();
        let mut resources = BTreeMap::new();
        for kind in kinds {
            for resource in self.connection.resources(kind, self.selection).await? {
                resources.insert(resource.metadata.uid.clone(), resource);
            }
        }

        let (now, all) = (Timestamp::now(), rotations.len());
        let mut done = rotations
            .iter()
            .filter(|rotation| rotation.stage == Stage::Done)
            .count();
        for rotation in rotations.iter_mut().filter(|rotation| rotation.is_under_way()) {
            let names = &rotation.summary.spec.names;
            let certificate = certificates.remove(&(names.namespace.clone(), names.certificate()));
            for mut line in rotation.look(resources.get(&rotation.uid), certificate, now) {
                if rotation.stage == Stage::Done {
                    done += 1;
                    line += &format!(" ({done}/{all})");
                }
                self.console.tell(&line);
            }
        }
        Ok(())
    }

    /// By namespace and name. They do not have their resource's labels.
    async fn certificates(&mut self) -> Outcome<BTreeMap<(String, String), CertificateStatus>> {
        let ours = Selection {
            selector: Some(format!("{MANAGED_BY_LABEL}={OPERATOR}")),
            all_namespaces: self.selection.all_namespaces,
        };
        let entry = |object| {
            let certificate: Certificate = kinds::typed(object)?;
            let key = (
                certificate.namespace().unwrap_or_default(),
                certificate.name_any(),
            );
            Ok((key, certificate.status.unwrap_or_default()))
        };
        let kind = ApiResource::erase::<Certificate>(&());
        match self.connection.select(&kind, &ours, entry).await {
            Err(failure) if failure.obstacle == Some(Obstacle::Forbidden) => {
                self.may_list_certificates = false;
                self.console.tell(
                    "A failure of cert-manager will show only as a timeout: you may not list Certificates.",
                );
                Ok(BTreeMap::new())
            }
            listed => listed.map(BTreeMap::from_iter),
        }
    }
}
