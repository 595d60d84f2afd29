//! One crate cannot keep I/O out of a module by its dependencies, so this reads the source.

use std::path::{Path, PathBuf};

const PURE: [&str; 6] = ["model", "spec", "plan", "topology", "render", "status"];
/// The order of a hash map differs from run to run, and so would a plan.
const IMPURE: [&str; 8] = [
    "async ",
    "tokio",
    "::now()",
    "HashMap",
    "HashSet",
    "std::fs",
    "std::env",
    "crate::io",
];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn what_decides_has_no_io_clock_or_chance() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in PURE.into_iter().flat_map(|module| sources(src.join(module))) {
        let text = std::fs::read_to_string(&file).unwrap();
        assert_eq!(
            IMPURE.into_iter().find(|name| text.contains(name)),
            None,
            "in {}",
            file.display()
        );
    }
}
