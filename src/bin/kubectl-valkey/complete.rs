//! Shell completion, both for `kubectl-valkey` and for `kubectl valkey`.

use std::path::Path;

use clap::{Arg, CommandFactory, FromArgMatches};
use jiff::SignedDuration;
use kube::ResourceExt;
use kube::api::ListParams;
use valkey_tls_operator::api::ValkeyCluster;

use crate::args::{Args, Target};
use crate::connect::Connection;
use crate::outcome::{Exit, Outcome};
use crate::output;

/// kubectl completes a plugin by running a program of this name, which can be a link to the plugin.
const COMPLETER: &str = "kubectl_complete-valkey";
/// The last line of an answer to kubectl says whether the shell should offer file names too.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";

pub fn script(shell: clap_complete::Shell) -> Outcome<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "kubectl-valkey", &mut script);
    // For bash, clap_complete spells a hyphenated program in two ways, and so matches no subcommand.
    output::print(&String::from_utf8_lossy(&script).replace("kubectl__subcmd__valkey", "kubectl__valkey"));
    Ok(Exit::Success)
}

/// The words typed so far, if kubectl is asking for completions.
pub fn requested_words() -> Option<Vec<String>> {
    let mut words = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .peekable();
    let is_completer = Path::new(&words.next()?).file_stem()? == COMPLETER;
    (is_completer || words.next_if_eq("__complete").is_some()).then(|| words.collect())
}

pub async fn for_kubectl(words: &[String]) -> Outcome<Exit> {
    let (partial, typed) = words
        .split_last()
        .map_or(("", words), |(last, typed)| (last, typed));
    let mut root = Args::command();
    root.build();
    let subcommand = typed.iter().find_map(|word| root.find_subcommand(word));
    let command = subcommand.unwrap_or(&root);
    let is_flag = |arg: &Arg, word: &str| {
        arg.get_long().is_some_and(|long| word == format!("--{long}"))
            || arg.get_short().is_some_and(|short| word == format!("-{short}"))
    };
    let awaits_value = command.get_arguments().find(|arg| {
        arg.get_action().takes_values()
            && !arg.is_require_equals_set()
            && typed.last().is_some_and(|word| is_flag(arg, word))
    });
    let values = |arg: &Arg| {
        arg.get_possible_values()
            .iter()
            .map(|value| value.get_name().to_owned())
            .collect()
    };

    let candidates: Vec<String> = match (awaits_value, command.get_positionals().next()) {
        (Some(flag), _) => values(flag),
        _ if partial.starts_with('-') => command
            .get_arguments()
            .filter_map(|arg| Some(format!("--{}", arg.get_long()?)))
            .collect(),
        (None, None) => command
            .get_subcommands()
            .map(|command| command.get_name().to_owned())
            .collect(),
        (None, Some(first)) if first.get_id() == "name" => cluster_names(typed).await.unwrap_or_default(),
        (None, Some(first)) => values(first),
    };
    candidates
        .iter()
        .filter(|candidate| candidate.starts_with(partial))
        .for_each(|candidate| output::print(candidate));
    let wants_file = awaits_value
        .and_then(Arg::get_value_names)
        .is_some_and(|names| names == ["FILE"]);
    output::print(if wants_file { WITH_FILES } else { WITHOUT_FILES });
    Ok(Exit::Success)
}

async fn cluster_names(typed: &[String]) -> Option<Vec<String>> {
    let line = ["kubectl-valkey"]
        .into_iter()
        .chain(typed.iter().map(String::as_str));
    let matches = Args::command()
        .ignore_errors(true)
        .try_get_matches_from(line)
        .ok()?;
    if matches.subcommand()?.1.try_contains_id("name").ok()? {
        return None;
    }
    let target = Target {
        request_timeout: SignedDuration::from_secs(5),
        ..Target::from_arg_matches(&matches).ok()?
    };
    let connection = Connection::open(&target).await.ok()?;
    let clusters = connection
        .list::<ValkeyCluster>(&ListParams::default())
        .await
        .ok()?;
    Some(clusters.iter().map(ResourceExt::name_any).collect())
}
