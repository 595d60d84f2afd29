use std::collections::BTreeSet;
use std::path::Path;

use kube::CustomResourceExt;
use serde_json::{Value, json};
use valkey_tls_operator::api::ValkeyPool;
use valkey_tls_operator::model::reason::Reason;

#[test]
fn troubleshooting_has_a_row_for_every_reason_and_no_other() {
    let page = include_str!("../../docs/troubleshooting.md");
    let mut documented: Vec<&str> = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    let mut reasons: Vec<&str> = Reason::ALL.iter().map(|reason| reason.as_str()).collect();
    documented.sort_unstable();
    reasons.sort_unstable();
    assert_eq!(documented, reasons);
}

#[test]
fn links_between_pages_lead_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for page in docs
        .chain([root.join("README.md")])
        .filter(|path| path.extension().is_some_and(|e| e == "md"))
    {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for link in links.filter(|link| !link.contains("://")) {
            assert!(
                page.parent().unwrap().join(link).exists(),
                "{} links to {link}",
                page.display()
            );
        }
    }
}

fn field_names(schema: &Value, names: &mut BTreeSet<String>) {
    let schema = schema.get("items").unwrap_or(schema);
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        names.insert(name.clone());
        // The fields below these are declared only to be refused.
        if !["config", "pinning", "ca"].contains(&name.as_str()) {
            field_names(field, names);
        }
    }
}

#[test]
fn the_reference_has_a_row_for_every_field() {
    let rows = include_str!("../../docs/reference.md")
        .lines()
        .filter(|line| line.starts_with('|'));
    let first_cells = rows.filter_map(|row| row.split('|').nth(1));
    let documented: BTreeSet<&str> = first_cells
        .flat_map(|cell| cell.split(|letter: char| !letter.is_alphanumeric()))
        .collect();

    // A pool has the fields of both other kinds.
    let crd = json!(ValkeyPool::crd());
    let mut fields = BTreeSet::new();
    field_names(
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
        &mut fields,
    );
    assert!(fields.contains("clientTrustDelay"));
    fields.retain(|field| !documented.contains(field.as_str()));
    assert_eq!(fields, BTreeSet::new());
}
