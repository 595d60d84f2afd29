//! `make mutate` is too slow for every run, so this keeps its list of rules in step with the source.

use std::path::Path;

#[test]
fn the_source_holds_each_safety_rule_once() {
    let lines: Vec<&str> = include_str!("safety-rules.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let (rules, rest) = lines.as_chunks();
    assert!(rest.is_empty(), "each rule has four lines");
    for [heading, _purpose, piece, mutated] in rules {
        let (name, file) = heading.split_once(' ').unwrap();
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(file);
        let found = std::fs::read_to_string(path).unwrap().matches(piece).count();
        assert_eq!(found, 1, "{name}: src/{file} must hold this once: {piece}");
        assert!(mutated.contains("OFF"), "{name} has no switch");
    }
}
