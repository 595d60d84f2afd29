//! Walks the schema: every field changes something, is refused, or is named in status.

use kube::CustomResourceExt;
use serde_json::{Value, json};
use valkey_tls_operator::api::{self, ValkeyCluster};
use valkey_tls_operator::model::keyring::Keyring;
use valkey_tls_operator::plan::Plan;
use valkey_tls_operator::plan::snapshot::{Receivers, Shard, Snapshot, Workload};
use valkey_tls_operator::render::Renderer;
use valkey_tls_operator::spec::{Source, Spec};

use crate::logins::asking_for;
use crate::{checked, snapshot};

/// A field may work beside one source of certificates and be lost beside another.
const BASES: [&str; 5] = [
    "{}",
    "{tls: {enabled: true, issuerRef: {name: i}}}",
    "{tls: {enabled: true, existingSecret: s}}",
    "{networking: {tls: {certificate: {secretName: s}}}}",
    "{exporter: {enabled: true}, networkPolicy: {enabled: true, egress: true}}",
];

/// The CRD's rules refuse these where they would have no effect. `e2e/admission_test.go` shows that.
const REFUSED: [&str; 7] = [
    "workloadType",
    "scheduling.node.pinning",
    "scheduling.zone.pinning",
    "scheduling.node.spread.primaries",
    "scheduling.zone.spread.primaries",
    "networking.tls.clientAuth.ca",
    "config",
];

/// A field, and specs that differ only in its value.
struct Field {
    path: String,
    samples: Vec<Value>,
}

fn samples(schema: &Value) -> Vec<Value> {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.clone();
    }
    match schema["type"].as_str() {
        Some("boolean") => vec![json!(true), json!(false)],
        Some("string") => vec![
            json!("2h"),
            json!("3h"),
            json!("0 2 * * *"),
            json!("Europe/Paris"),
        ],
        Some("object") => vec![json!({"name": "a"}), json!({"name": "b"})],
        Some("array") => samples(&schema["items"])
            .into_iter()
            .map(|item| json!([item]))
            .collect(),
        _ => vec![json!(2), json!(7)],
    }
}

/// The least that an object of this schema must have.
fn required(schema: &Value) -> Value {
    let value = |name: &str| match &schema["properties"][name] {
        _ if name == "schedule" => json!("0 1 * * *"),
        // Enough of them for maxParallelShards to matter.
        _ if name == "shards" => json!(9),
        field if field["properties"].is_object() => required(field),
        field => samples(field)[0].clone(),
    };
    let names = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    Value::Object(names.map(|name| (name.to_owned(), value(name))).collect())
}

fn fields(schema: &Value, path: &str) -> Vec<Field> {
    if schema["items"]["properties"].is_object() {
        let in_list = |field: Field| Field {
            samples: field.samples.iter().map(|item| json!([item])).collect(),
            ..field
        };
        return fields(&schema["items"], path).into_iter().map(in_list).collect();
    }
    let Some(properties) = schema["properties"].as_object() else {
        return vec![Field {
            path: path.trim_start_matches('.').to_owned(),
            samples: samples(schema),
        }];
    };
    let mut all = Vec::new();
    for (name, property) in properties {
        for field in fields(property, &format!("{path}.{name}")) {
            let in_parent = |sample: &Value| merged(required(schema), &json!({name: sample}));
            all.push(Field {
                samples: field.samples.iter().map(in_parent).collect(),
                ..field
            });
        }
    }
    all
}

fn merged(mut base: Value, patch: &Value) -> Value {
    let Some(fields) = patch.as_object().filter(|_| base.is_object()) else {
        return patch.clone();
    };
    for (name, value) in fields {
        base[name] = merged(base[name].take(), value);
    }
    base
}

/// What the CRD's rules say of sources of certificates.
fn is_admitted(spec: &Value) -> bool {
    let (tls, upstream) = (&spec["tls"], &spec["networking"]["tls"]);
    let count = |values: &[&Value]| values.iter().filter(|value| !value.is_null()).count();
    let sources = count(&[
        &tls["existingSecret"],
        &tls["issuerRef"],
        &tls["certificate"]["secretName"],
    ]);
    let lacks_enabled = tls["enabled"].is_null() && sources > 0 && tls["certificate"]["secretName"].is_null();
    count(&[tls, upstream]) <= 1
        && sources <= 1
        && !lacks_enabled
        && (upstream.is_null() || count(&[&upstream["certificate"], &upstream["certificates"]]) == 1)
}

/// All that the operator renders from a spec or goes by, without its copies of what was written.
fn effect(spec: &Spec) -> String {
    let shard = Shard {
        workload: Some(Workload {
            size: 2,
            ..Workload::default()
        }),
        ..Shard::default()
    };
    let mut plan = Plan::default();
    (plan.state.transport, plan.state.identity) = (Some(spec.transport()), Some(Default::default()));
    let snapshot = Snapshot {
        state: plan.state.clone(),
        shards: vec![shard],
        receivers: asking_for_each_user(spec),
        ..snapshot(spec.clone())
    };
    plan.objects = valkey_tls_operator::plan::plan(&snapshot).objects;
    let renderer = Renderer { spec, uid: "u" };
    let objects = renderer.supporting_objects(&snapshot, &plan, &Keyring::default());
    let objects: Vec<_> = objects.into_iter().map(|object| object.body).collect();
    let mut set = renderer
        .statefulset(0, 2, Some(spec.image(&plan.state)), None)
        .unwrap_or_default();
    // Its hash of the written fields changes whether or not they are used.
    set["metadata"].take();
    let mut tls = spec.tls.clone();
    if let Some(tls) = &mut tls {
        tls.written = api::Tls::default();
        if let Source::Issuer(issuer) = &mut tls.source {
            issuer.options = api::CertificateOptions::default();
        }
    }
    format!(
        "{:?}",
        (
            objects,
            &plan.objects.injections,
            set,
            tls,
            spec.transport(),
            spec.shards,
            spec.replicas,
            &spec.rollout,
            &spec.each_user
        )
    )
}

/// In a namespace whose name is one of the samples.
fn asking_for_each_user(spec: &Spec) -> Receivers {
    let asking = spec.written_users().map(|(user, _)| asking_for("2h", &user.name));
    Receivers {
        served: asking.collect(),
        left_out: 0,
    }
}

fn is_named(spec: &Spec, path: &str) -> bool {
    let names_it = |word: &str| {
        word.strip_prefix("spec.")
            .is_some_and(|named| path.starts_with(named))
    };
    let mut notes = spec.problems().chain(&spec.ignored);
    notes.any(|note| note.message.split([' ', ',', ':']).any(names_it))
}

#[test]
fn every_field_is_applied_refused_or_named() {
    let crd = json!(ValkeyCluster::crd());
    let mut fields = fields(
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
        "",
    );
    // These take effect only on running nodes. `external.rs` has a test for each.
    fields.retain(|field| !field.path.starts_with("networking.external."));
    // So do these. `backups.rs`, `bootstrap.rs` and `hibernation.rs` have their tests.
    let of_data = ["backup.", "bootstrap.", "hibernate", "deletionProtection"];
    fields.retain(|field| !of_data.iter().any(|part| field.path.starts_with(part)));
    fields.retain(|field| !REFUSED.iter().any(|refused| field.path.starts_with(refused)));
    let mut lost = Vec::new();
    for field in &fields {
        let mut was_tried = false;
        for base in BASES {
            let base_spec: Value = serde_yaml::from_str(base).unwrap();
            let written = field
                .samples
                .iter()
                .map(|sample| merged(base_spec.clone(), sample));
            let specs: Vec<Spec> = written
                .filter(is_admitted)
                .map(|spec| checked(&spec.to_string()))
                .collect();
            let Some(first) = specs.first() else { continue };
            was_tried = true;
            let is_applied = specs.iter().any(|spec| effect(spec) != effect(first));
            if !is_applied && !specs.iter().all(|spec| is_named(spec, &field.path)) {
                lost.push(format!("{} beside {base}", field.path));
            }
        }
        assert!(was_tried, "no base admits {}", field.path);
    }
    assert!(fields.len() > 90, "the walk found only {} fields", fields.len());
    assert_eq!(lost, Vec::<String>::new());
}
