//! The command line. Doc comments here are the help text.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, ArgGroup, Parser, Subcommand, ValueEnum};
use jiff::SignedDuration;
use valkey_tls_operator::model::password_request::LONGEST_OVERLAP;

use crate::lookup::Reference;
use crate::output::SHORT_FINGERPRINT;
use crate::{approve, kinds, password, switchover};

const EXIT_CODES: &str = "Exit codes: 0 all is well; 1 a resource or a consumer needs attention, material or a \
                          command is refused, or a change failed; 2 wrong arguments or no answer; 3 timed out.";
const ROOTS_EXIT_CODES: &str = "With a FINGERPRINT or --ca, it exits with 0 if that root may be retired, and with 1 \
                                if it is in use or that is not known.";
const NAME_HELP: &str = "A ValkeyCluster, Valkey or ValkeyPool: NAME, or vkc/NAME, vk/NAME or vkp/NAME";
/// The annotation takes no fewer either.
const FEWEST_FINGERPRINT_DIGITS: usize = 16;
const FINGERPRINT_DIGITS: usize = 64;

/// Shows and steers the certificates, logins, primaries and backups of a ValkeyCluster, Valkey or ValkeyPool.
#[derive(Parser)]
#[command(name = "kubectl-valkey", bin_name = "kubectl valkey", version, after_help = EXIT_CODES)]
pub struct Args {
    #[command(flatten)]
    pub target: Target,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "As in kubectl")]
pub struct Target {
    /// The namespace, if not the context's
    #[arg(short, long, global = true, value_parser = object_name)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// How long to wait for one answer of the API server; 0 is for ever
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    pub request_timeout: SignedDuration,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show what each node serves and what the operator waits for, or list the resources of all kinds
    Status(Status),
    /// Say for each root CA who serves under it, who trusts it, and whether it may be retired
    #[command(after_help = ROOTS_EXIT_CODES)]
    Roots(Roots),
    /// Ask cert-manager for a new certificate, for one resource or many, and follow it to every node
    Rotate(Rotate),
    /// Let nodes serve under the new root that approval: Manual holds back
    #[command(mut_arg("timeout", |arg| arg.default_value(approve::DEFAULT_TIMEOUT)))]
    Approve(Approve),
    /// List the pods that may still hold an old CA, certificate or password
    Consumers(Consumers),
    /// Replace a generated password. The old one works for a while longer
    #[command(mut_arg("timeout", |arg| arg.default_value(password::DEFAULT_TIMEOUT)))]
    RotatePassword(RotatePassword),
    /// Restart every pod once, replicas first, and follow that
    Restart(Change),
    /// Hold restarts. A certificate that would expire meanwhile is still replaced
    Pause(Change),
    /// Allow restarts again, and follow those that were held
    Resume(Change),
    /// Make a replica the primary, in every shard or in one, and follow that
    #[command(mut_arg("timeout", |arg| arg.default_value(switchover::DEFAULT_TIMEOUT)))]
    Switchover(Switchover),
    /// Take a backup to the bucket in spec.backup, and follow it
    Backup(Backup),
    /// Judge a Secret, a manifest or files by the operator's rules
    Check(Box<Check>),
    /// Run valkey-cli in one of a resource's pods, with TLS set up
    Cli(Cli),
    /// Write one file for a bug report, with no key or password in it
    Report(Report),
    /// Print a completion script for the command kubectl-valkey
    Completion { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub struct Status {
    #[arg(value_parser = reference)]
    #[arg(help = format!("{NAME_HELP}. Without one, all are listed, soonest expiry first"))]
    pub name: Option<Reference>,
    /// List the resources of all namespaces
    #[arg(short = 'A', long, conflicts_with = "name")]
    pub all_namespaces: bool,
    /// Print for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(clap::Args)]
pub struct Roots {
    /// Ask about one root: its SHA-256 fingerprint, or the first 12 or more digits
    #[arg(value_parser = |text: &str| fingerprint(text, SHORT_FINGERPRINT))]
    pub fingerprint: Option<String>,
    /// Ask about the CA certificate in this file; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "fingerprint")]
    pub ca: Option<PathBuf>,
    #[command(flatten)]
    pub selection: Selection,
    /// Print for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Default, clap::Args)]
pub struct Selection {
    /// Take the resources of all kinds that have these labels, such as team=shop,tier!=test
    #[arg(short = 'l', long, value_parser = selector)]
    pub selector: Option<String>,
    /// Look in all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

#[derive(clap::Args)]
pub struct Rotate {
    #[arg(value_parser = reference, help = NAME_HELP)]
    #[arg(required_unless_present = "selector", conflicts_with_all = ["selector", "all_namespaces"])]
    pub name: Option<Reference>,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub manner: Manner,
}

#[derive(clap::Args)]
pub struct Change {
    #[arg(value_parser = reference, help = NAME_HELP)]
    pub name: Reference,
    #[command(flatten)]
    pub manner: Manner,
}

// The flags of every command that changes something.
#[derive(clap::Args)]
pub struct Manner {
    /// Print what would happen, in order, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Follow the change until it is done
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub wait: bool,
    /// When to stop following; 0 is never. The operator goes on regardless
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    pub timeout: SignedDuration,
    /// Print the result for a program to read, and progress to standard error
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    pub change: Change,
    /// Approve only if the root has this SHA-256 fingerprint, or one that starts with these 16 or more digits
    #[arg(value_parser = |text: &str| fingerprint(text, FEWEST_FINGERPRINT_DIGITS))]
    pub fingerprint: Option<String>,
}

#[derive(clap::Args)]
pub struct Consumers {
    #[arg(value_parser = reference, help = NAME_HELP)]
    pub name: Reference,
    /// Print for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(clap::Args)]
pub struct RotatePassword {
    #[command(flatten)]
    pub change: Change,
    /// Whose password, if more than one is generated
    pub user: Option<String>,
    /// How long the old password still works; 0 ends it at once [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = overlap)]
    pub overlap: Option<SignedDuration>,
    /// Make no new password, but end the overlap now
    #[arg(long, conflicts_with = "overlap")]
    pub finish: bool,
}

#[derive(clap::Args)]
pub struct Switchover {
    #[command(flatten)]
    pub change: Change,
    /// Switch only this shard, counted from 0
    #[arg(long, value_name = "N")]
    pub shard: Option<u16>,
}

#[derive(clap::Args)]
pub struct Backup {
    #[command(flatten)]
    pub change: Change,
    /// The name of the ValkeyBackup, if not NAME with a random ending
    #[arg(long = "name", value_name = "BACKUP", value_parser = object_name)]
    pub backup_name: Option<String>,
    /// The same as --wait=false
    #[arg(long, conflicts_with = "wait")]
    pub no_wait: bool,
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("material")
    .args(["secret", "filename", "cert"])
    .multiple(true)
    .required(true))]
#[command(group = ArgGroup::new("files").args(["cert", "key", "ca"]).multiple(true)
    .conflicts_with_all(["secret", "filename", "cert_entry", "key_entry", "ca_entry"]))]
pub struct Check {
    /// A Secret in the cluster or, with --filename, in that manifest
    #[arg(value_parser = object_name)]
    pub secret: Option<String>,
    /// A manifest with a Secret, as YAML or JSON; - is standard input
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// A file with the certificate and its intermediates
    #[arg(long, value_name = "FILE")]
    pub cert: Option<PathBuf>,
    /// A file with the private key, if it is not in the certificate's
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// A file with the CA
    #[arg(long, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// A file with more roots, as in spec.tls.caBundle
    #[arg(long, value_name = "FILE")]
    pub ca_bundle: Option<PathBuf>,
    /// The Secret's entry for the certificate, as in spec.tls.cert
    #[arg(long, value_name = "KEY")]
    pub cert_entry: Option<String>,
    /// The Secret's entry for the private key, as in spec.tls.key
    #[arg(long, value_name = "KEY")]
    pub key_entry: Option<String>,
    /// The Secret's entry for the CA, as in spec.tls.ca
    #[arg(long, value_name = "KEY")]
    pub ca_entry: Option<String>,
    /// The sides of TLS that the certificate must play
    #[arg(long, default_value = "both")]
    pub usage: Usage,
    /// Also refuse a certificate that does not cover this name; may be repeated
    #[arg(long, value_name = "NAME")]
    pub dns_name: Vec<String>,
    /// Also refuse a chain that expires sooner than this, such as 720h or 30d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub valid_for: Option<SignedDuration>,
    /// Print for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Usage {
    /// A resource's only certificate
    Both,
    /// A resource's certificate, beside internalCA or a peerSecret
    Server,
    /// A peerSecret
    Client,
}

#[derive(clap::Args)]
pub struct Cli {
    #[arg(value_parser = reference, help = NAME_HELP)]
    pub name: Reference,
    /// The pod to start from, if not the first primary
    #[arg(long, value_parser = object_name)]
    pub pod: Option<String>,
    /// Start from this shard's primary. In a ValkeyPool, valkey-cli sees only that shard's keys
    #[arg(long, value_name = "N", conflicts_with = "pod")]
    pub shard: Option<u16>,
    /// Arguments for valkey-cli. PING, INFO and CLUSTER NODES need no login
    #[arg(last = true)]
    pub args: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Report {
    #[arg(value_parser = reference, help = NAME_HELP)]
    pub name: Reference,
    /// Where to write, if not valkey-report-NAME-TIME.yaml; - is standard output
    #[arg(long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// The report's format
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    pub output: Format,
}

fn reference(text: &str) -> Result<Reference, &'static str> {
    let (kind, name) = match text.split_once('/') {
        Some((word, name)) => {
            let unknown =
                "write a name of lower-case letters, digits, - and ., alone or after vkc/, vk/ or vkp/";
            (Some(kinds::spelled(word).ok_or(unknown)?), name)
        }
        None => (None, text),
    };
    Ok(Reference {
        kind,
        name: object_name(name)?,
    })
}

/// Names go into URL paths as they are.
fn object_name(text: &str) -> Result<String, &'static str> {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if text.starts_with(is_edge) && text.chars().all(|c| is_edge(c) || c == '-' || c == '.') {
        return Ok(text.to_owned());
    }
    Err("a name holds only lower-case letters, digits, - and .")
}

/// In the form that status has, from that of openssl too.
fn fingerprint(text: &str, fewest_digits: usize) -> Result<String, String> {
    let digits = text.replace(':', "").to_ascii_lowercase();
    let is_long_enough = (fewest_digits..=FINGERPRINT_DIGITS).contains(&digits.len());
    if is_long_enough && digits.chars().all(|c| c.is_ascii_hexdigit()) {
        return Ok(digits);
    }
    Err(format!(
        "write {fewest_digits} to {FINGERPRINT_DIGITS} hexadecimal digits of the root's SHA-256 fingerprint"
    ))
}

/// The API server checks the grammar. It would take an empty one, as from an unset variable, for everything.
fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Err("a selector names at least one label, such as team=shop");
    }
    Ok(text.to_owned())
}

fn overlap(text: &str) -> Result<SignedDuration, &'static str> {
    Some(duration(text)?)
        .filter(|overlap| *overlap <= LONGEST_OVERLAP)
        .ok_or("an overlap is at most 365d")
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let in_days = || text.strip_suffix('d')?.parse::<u16>().ok();
    let parsed = match in_days() {
        Some(days) => Some(SignedDuration::from_hours(24 * i64::from(days))),
        None if text == "0" => Some(SignedDuration::ZERO),
        None => text.parse().ok(),
    };
    parsed
        .filter(|span| !span.is_negative())
        .ok_or("write a duration with its unit, such as 90s, 1h30m or 30d")
}
