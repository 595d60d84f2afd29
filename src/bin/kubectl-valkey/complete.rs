//! Shell completion, both for `kubectl-valkey` and for `kubectl valkey`.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Arg, ArgMatches, Command, CommandFactory, FromArgMatches};
use jiff::{SignedDuration, Timestamp};

use crate::args::{Args, Selection, Target};
use crate::connect::Connection;
use crate::lookup::Reference;
use crate::outcome::{Exit, Outcome};
use crate::summary::Summary;
use crate::{kinds, lookup, output};

/// kubectl completes a plugin by running a program of this name, which can be a link to the plugin.
const COMPLETER: &str = "kubectl_complete-valkey";
/// The last line of an answer to kubectl says whether the shell should offer file names too.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";
/// The shell is blocked until we answer.
const REQUEST_TIMEOUT: SignedDuration = SignedDuration::from_secs(5);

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
    let awaits_value = typed.last().and_then(|word| flag_with_value(command, word));

    let candidates: Vec<String> = if let Some(flag) = awaits_value {
        possible_values(flag)
    } else if partial.starts_with('-') {
        let flags = command.get_arguments().filter_map(Arg::get_long);
        flags.map(|flag| format!("--{flag}")).collect()
    } else {
        match command.get_positionals().next() {
            Some(first) if first.get_id() == "name" => names_in_cluster(command, typed, partial)
                .await
                .unwrap_or_default(),
            Some(first) => possible_values(first),
            None => command
                .get_subcommands()
                .map(|command| command.get_name().to_owned())
                .collect(),
        }
    };
    for candidate in candidates {
        if candidate.starts_with(partial) {
            output::print(&candidate);
        }
    }
    let wants_file = awaits_value
        .and_then(Arg::get_value_names)
        .is_some_and(|names| names == ["FILE"]);
    output::print(if wants_file { WITH_FILES } else { WITHOUT_FILES });
    Ok(Exit::Success)
}

/// The flag that `word` spells, if the word after it is its value.
fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| {
        let is_spelled = arg.get_long().is_some_and(|long| word == format!("--{long}"))
            || arg.get_short().is_some_and(|short| word == format!("-{short}"));
        is_spelled && arg.get_action().takes_values() && !arg.is_require_equals_set()
    })
}

fn possible_values(arg: &Arg) -> Vec<String> {
    let values = arg.get_possible_values();
    values.iter().map(|value| value.get_name().to_owned()).collect()
}

/// Those of resources or, once `rotate-password` has its resource, of users.
async fn names_in_cluster(command: &Command, typed: &[String], partial: &str) -> Option<Vec<String>> {
    let line = ["kubectl-valkey"]
        .into_iter()
        .chain(typed.iter().map(String::as_str));
    let matches = Args::command()
        .ignore_errors(true)
        .try_get_matches_from(line)
        .ok()?;
    let target = Target {
        request_timeout: REQUEST_TIMEOUT,
        ..Target::from_arg_matches(&matches).ok()?
    };
    let (_, given) = matches.subcommand()?;
    match given.try_get_one::<Reference>("name").ok()? {
        // A selector takes the place of a name.
        None if matches!(given.try_get_one::<String>("selector"), Ok(Some(_))) => None,
        None => resource_names(&target, partial).await,
        Some(resource) if is_left_to_give(command, given, "user") => user_names(&target, resource).await,
        Some(_) => None,
    }
}

fn is_left_to_give(command: &Command, given: &ArgMatches, id: &str) -> bool {
    command.get_positionals().any(|arg| arg.get_id() == id) && !given.contains_id(id)
}

/// Those with a generated password.
async fn user_names(target: &Target, resource: &Reference) -> Option<Vec<String>> {
    let connection = Connection::open(target).await.ok()?;
    let summary = Summary::new(&lookup::find(&connection, resource).await.ok()?, Timestamp::now());
    Some(
        summary
            .generated_passwords()
            .map(|(user, _)| user.to_owned())
            .collect(),
    )
}

/// Those of all kinds or, after a word such as `vk/`, of that kind.
async fn resource_names(target: &Target, partial: &str) -> Option<Vec<String>> {
    let (kind, prefix) = match partial.split_once('/') {
        Some((word, _)) => (Some(kinds::spelled(word)?), format!("{word}/")),
        None => (None, String::new()),
    };
    let connection = Connection::open(target).await.ok()?;
    let lists = lookup::list(&connection, &kinds::named_or_all(kind), &Selection::default())
        .await
        .ok()?;
    let resources = lists.given.into_iter().flat_map(|(_, resources)| resources);
    let names: BTreeSet<String> = resources.filter_map(|resource| resource.metadata.name).collect();
    Some(names.iter().map(|name| format!("{prefix}{name}")).collect())
}
