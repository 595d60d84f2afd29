//! Finds the fields that the CRD admits and that would have no effect, so that status can name them.

use serde::Serialize;

use super::{invalid, tls};
use crate::api::{EndpointType, ResourceKind, ValkeyClusterSpec};
use crate::model::digest::without_nulls;
use crate::model::names::{EXPORTER_CONTAINER, SERVER_CONTAINER};
use crate::model::reason::{Note, Reason};

/// A patch in `containers` that asks for something which then does not run.
pub(super) fn container_patch(written: &ValkeyClusterSpec) -> Option<Note> {
    let patch_of = |name: &str| {
        let mut patches = written.containers.iter().flatten().map(|container| &container.0);
        patches.find(|patch| patch.get("name").is_some_and(|patched| patched == name))
    };
    // With a command of its own, the container gets its arguments.
    if patch_of(SERVER_CONTAINER)
        .is_some_and(|patch| patch.contains_key("args") && !patch.contains_key("command"))
    {
        return Some(invalid(
            "spec.containers: the args of server are ignored. Put those settings in spec.config, and a module in \
             config.loadmodule."
                .into(),
        ));
    }
    // valkey-io/valkey-operator runs the exporter unasked, so its manifests may patch one without naming it.
    let is_stated = written
        .exporter
        .as_ref()
        .is_some_and(|exporter| exporter.enabled.is_some());
    (!is_stated && patch_of(EXPORTER_CONTAINER).is_some()).then(|| {
        invalid(
            "spec.containers: metrics-exporter is left out, as the exporter is off. Set exporter.enabled."
                .into(),
        )
    })
}

/// `enabled: false` is no mistake: it switches a block off and keeps it for later.
pub(super) fn fields(written: &ValkeyClusterSpec, kind: ResourceKind) -> Vec<Note> {
    let mut notes = Vec::new();
    if let Some(exporter) = written
        .exporter
        .as_ref()
        .filter(|exporter| exporter.enabled.is_none())
    {
        notes.extend(ignored("exporter", exporter, "without exporter.enabled: true"));
    }
    match &written.network_policy {
        Some(policy) if policy.enabled.is_none() => {
            notes.extend(ignored(
                "networkPolicy",
                policy,
                "without networkPolicy.enabled: true",
            ));
        }
        Some(policy) if policy.enabled == Some(true) && policy.egress != Some(true) => {
            let rules = serde_json::json!({"extraEgress": policy.extra_egress});
            notes.extend(ignored(
                "networkPolicy",
                &rules,
                "without networkPolicy.egress: true",
            ));
        }
        _ => {}
    }
    notes.extend(tls_fields(written));
    notes.extend(name_options(written));
    if let Some(networking) = written.networking.as_ref().filter(|_| !kind.is_cluster()) {
        notes.extend(ignored(
            "networking.discovery",
            &networking.discovery,
            "outside a cluster, since clients get no redirects",
        ));
    }
    notes.extend(endpoint_type(written).filter(|_| kind.is_cluster()));
    notes
}

fn endpoint_type(written: &ValkeyClusterSpec) -> Option<Note> {
    let networking = written.networking.as_ref().filter(|it| it.external.is_some())?;
    let discovery = networking.discovery.as_ref();
    ignored(
        "networking.discovery",
        discovery.filter(|it| it.preferred_endpoint_type == Some(EndpointType::Ip))?,
        "with networking.external, since redirects then give outside names",
    )
}

fn tls_fields(written: &ValkeyClusterSpec) -> Option<Note> {
    let Some(tls) = tls::stated(written) else {
        return ignored(
            "tls",
            &written.tls,
            "without tls.enabled: true and a source of certificates",
        );
    };
    if tls.enabled == Some(false) {
        None
    } else if tls.issuer_ref.is_some() {
        let key_names = serde_json::json!({"cert": tls.cert, "key": tls.key, "ca": tls.ca});
        ignored(
            "tls",
            &key_names,
            "with issuerRef, since cert-manager names the keys of its Secret",
        )
    } else {
        ignored(
            "tls.certificate",
            &tls.certificate,
            "with a Secret of your own, since the operator asks for no certificate",
        )
    }
}

fn name_options(written: &ValkeyClusterSpec) -> Option<Note> {
    let tls = written
        .tls
        .as_ref()
        .filter(|tls| tls.enabled == Some(true) && tls.issuer_ref.is_some())?;
    let options = tls
        .certificate
        .as_ref()
        .filter(|options| options.omit_cluster_names == Some(true))?;
    let of_cluster_names = serde_json::json!({"omitShortNames": options.omit_short_names, "omitWildcards": options.omit_wildcards});
    ignored("tls.certificate", &of_cluster_names, "with omitClusterNames")
}

/// Names the fields of `block` that are set, if there are any.
fn ignored(path: &str, block: &impl Serialize, when: &str) -> Option<Note> {
    let block = without_nulls(block);
    let set = block.as_object()?.iter().filter(|(_, value)| *value != "");
    let names: Vec<String> = set.map(|(name, _)| format!("spec.{path}.{name}")).collect();
    let verb = if names.len() == 1 { "has" } else { "have" };
    (!names.is_empty())
        .then(|| Reason::FieldIgnored.note(format!("{} {verb} no effect {when}.", names.join(", "))))
}
