//! `check`: the operator's verdict on TLS material, before the operator sees it.

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde::Serialize;
use valkey_tls_operator::model::reason::{Note, Reason};
use valkey_tls_operator::pki::{self, Anchoring, Input, Leaf, Material, Purpose};
use valkey_tls_operator::spec::material::{self, KeyNames, Refusal, SecretData};

use crate::args::{Check, Target, Usage};
use crate::connect::Connection;
use crate::files::{Loaded, is_stdin};
use crate::outcome::{Exit, Failure, Outcome};
use crate::output::{self, Tone, count, field, subject};
use crate::{manifest, time};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict {
    accepted: bool,
    #[serde(flatten)]
    refusal: Option<Note>,
    #[serde(skip_serializing_if = "Option::is_none")]
    certificate: Option<Facts>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Facts {
    subject: String,
    fingerprint: String,
    dns_names: Vec<String>,
    /// The earliest in the chain.
    not_after: Timestamp,
    root: String,
    trusted_roots: usize,
}

pub async fn run(target: &Target, args: &Check) -> Outcome<Exit> {
    let now = Timestamp::now();
    let verdict = judge(target, args, now).await?;
    output::print(&match args.output {
        Some(format) => output::serialise(format, &verdict)?,
        None => describe(&verdict, now),
    });
    Ok(Exit::success_if(verdict.accepted))
}

async fn judge(target: &Target, args: &Check, now: Timestamp) -> Outcome<Verdict> {
    let paths = [&args.filename, &args.cert, &args.key, &args.ca, &args.ca_bundle];
    let from_stdin = paths.iter().filter(|path| path.as_deref().is_some_and(is_stdin));
    if from_stdin.count() > 1 {
        return Err(Failure::error("only one file can be -, the standard input"));
    }
    let [manifest, cert, key, ca, bundle] = paths.map(|path| path.as_deref().map(Loaded::read).transpose());
    let key = key?;
    let ca = ca?;
    let bundle = bundle?;
    let (purpose, anchoring) = demands_of(args.usage);
    if let Some(cert) = cert? {
        let cas = ca.iter().chain(&bundle).map(Loaded::entry).collect();
        let input = Input {
            cert: cert.entry(),
            key: key.as_ref().unwrap_or(&cert).entry(),
            cas,
            purpose,
        };
        let judged = pki::intake_with(&input, anchoring, now).map_err(Refusal::from);
        return Ok(verdict(judged, args, now));
    }
    let (name, data) = match manifest? {
        Some(file) => manifest::secret(&file.label, &file.bytes, args.secret.as_deref())?,
        None => fetch(target, args.secret.as_deref().unwrap_or_default()).await?,
    };
    let keys = KeyNames {
        cert: args.cert_entry.clone(),
        key: args.key_entry.clone(),
        ca: args.ca_entry.clone(),
    };
    let bundle = bundle.as_ref().map(Loaded::entry);
    let judged = match args.usage {
        Usage::Both => material::judge_server(&name, &data, &keys, bundle, false, now),
        Usage::Server => material::judge_server(&name, &data, &keys, bundle, true, now),
        Usage::Client => material::judge(&name, &data, &keys, bundle, purpose, now),
    };
    Ok(verdict(judged, args, now))
}

/// A certificate that never plays the client needs no root.
fn demands_of(usage: Usage) -> (Purpose, Anchoring) {
    match usage {
        Usage::Both => (Purpose::ServerAndClient, Anchoring::Root),
        Usage::Server => (Purpose::Server, Anchoring::TopOfChain),
        Usage::Client => (Purpose::Client, Anchoring::Root),
    }
}

fn verdict(judged: Result<Material, Refusal>, args: &Check, now: Timestamp) -> Verdict {
    match judged {
        Ok(material) => {
            let refusal = further_demands(args, &material.leaf, now);
            Verdict {
                accepted: refusal.is_none(),
                refusal,
                certificate: Some(facts(material)),
            }
        }
        Err(refusal) => Verdict {
            accepted: false,
            refusal: Some(refusal.note),
            certificate: None,
        },
    }
}

async fn fetch(target: &Target, name: &str) -> Outcome<(String, SecretData)> {
    let secret: Secret = Connection::open(target).await?.get(name).await?;
    let entries = secret.data.into_iter().flatten();
    let data = entries.map(|(key, ByteString(bytes))| (key, bytes)).collect();
    Ok((name.to_owned(), data))
}

/// What a pipeline may insist on, where the operator only warns.
fn further_demands(args: &Check, leaf: &Leaf, now: Timestamp) -> Option<Note> {
    let missing = pki::missing_names(leaf, &args.dns_name);
    if !missing.is_empty() {
        let missing = missing.join(", ");
        return Some(Reason::NamesMissing.note(format!(
            "The certificate does not cover {missing}. Have it reissued."
        )));
    }
    let wanted = args
        .valid_for
        .filter(|wanted| leaf.not_after().duration_since(now) < *wanted)?;
    Some(Reason::ExpiringSoon.note(format!(
        "The certificate {} expires {}, which is sooner than {}. Renew it.",
        subject(&leaf.expires_first.subject),
        time::relative(leaf.not_after(), now),
        time::span(wanted.as_secs().unsigned_abs()),
    )))
}

fn facts(Material { leaf, roots, .. }: Material) -> Facts {
    Facts {
        not_after: leaf.not_after(),
        subject: leaf.validity.subject,
        fingerprint: leaf.fingerprint,
        dns_names: leaf.dns_names,
        root: leaf.root.validity.subject,
        trusted_roots: roots.len(),
    }
}

fn describe(verdict: &Verdict, now: Timestamp) -> String {
    let mut text = match &verdict.refusal {
        Some(note) => format!("{} ({}): {note}\n", Tone::Bad.paint("Refused"), note.reason),
        None => format!("{}\n", Tone::Good.paint("Accepted")),
    };
    if let Some(facts) = &verdict.certificate {
        let trusted = count(facts.trusted_roots, "root");
        text += &field("Subject", subject(&facts.subject));
        text += &field("Fingerprint", &facts.fingerprint);
        text += &field("DNS names", one_per_line(&facts.dns_names));
        text += &field("Expiry", time::date(facts.not_after, now));
        text += &field("Root", format!("{} ({trusted} trusted)", subject(&facts.root)));
    }
    text
}

fn one_per_line(dns_names: &[String]) -> String {
    if dns_names.is_empty() {
        return "none, so clients that verify host names will refuse it".to_owned();
    }
    let lines: Vec<String> = dns_names
        .iter()
        .map(|name| name.escape_debug().to_string())
        .collect();
    lines.join("\n")
}
