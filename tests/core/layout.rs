//! One crate cannot keep its modules apart by their dependencies, so these read the source.

use std::path::{Path, PathBuf};

/// Each may import only those before it.
const ROOMS: [&str; 11] = [
    "api", "pki", "model", "spec", "plan", "topology", "backup", "render", "status", "io", "runtime",
];
const PURE: [&str; 7] = ["model", "spec", "plan", "topology", "backup", "render", "status"];
/// The order of a hash map differs from run to run, and so would a plan.
const IMPURE: [&str; 7] = [
    "async ", "tokio", "::now()", "HashMap", "HashSet", "std::fs", "std::env",
];
/// A peer certificate is the core's, and a peer in a node's view is not.
const OF_CLUSTER_MODE: [&str; 7] = ["slot", "Slot", "epoch", "gossip", "CLUSTER", "Peer", ".peers."];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn assert_never_says(room: &str, forbidden: &[impl AsRef<str>]) {
    for file in sources(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(room)) {
        let text = std::fs::read_to_string(&file).unwrap();
        let found = forbidden
            .iter()
            .map(AsRef::as_ref)
            .find(|word| text.contains(word));
        assert_eq!(found, None, "in {}", file.display());
    }
}

#[test]
fn what_decides_has_no_io_clock_or_chance() {
    for room in PURE {
        assert_never_says(room, &IMPURE);
    }
}

#[test]
fn imports_go_one_way() {
    for (at, room) in ROOMS.iter().enumerate() {
        let later = ROOMS[at + 1..].iter().map(|later| format!("crate::{later}"));
        // These two could hide a room's name.
        let forbidden: Vec<String> = later.chain(["crate::{".into(), "super::super".into()]).collect();
        assert_never_says(room, &forbidden);
    }
}

#[test]
fn the_core_knows_nothing_of_cluster_mode() {
    assert_never_says("plan", &OF_CLUSTER_MODE);
}

#[test]
fn io_spells_no_cluster_command() {
    assert_never_says("io", &["\"CLUSTER"]);
}
