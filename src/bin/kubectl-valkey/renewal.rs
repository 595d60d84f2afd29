//! Asks cert-manager to renew one resource's certificate, and tells when that has failed.

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::Patch;
use serde_json::{Value, json};
use valkey_tls_operator::api::cert_manager::Certificate;
use valkey_tls_operator::api::{Condition, ResourceKind};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::spec::Source;

use crate::connect::{Connection, HTTP_CONFLICT, as_plugin};
use crate::goal::{Goal, Refusals, Sight};
use crate::kinds;
use crate::order::{Cause, Order};
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::{Summary, describe};

/// How often to ask again for a renewal, when cert-manager has written in between.
const RETRIES_ON_CONFLICT: u32 = 5;

/// With these the operator goes on serving the old certificate until a person acts.
const REFUSALS: [Reason; 10] = [
    Reason::KeysMissing,
    Reason::InvalidPEM,
    Reason::EncryptedKey,
    Reason::KeyMismatch,
    Reason::WeakKey,
    Reason::CertificateExpired,
    Reason::UntrustedCertificate,
    Reason::NoRoot,
    Reason::WrongKeyUsage,
    Reason::MaterialTooLarge,
];

/// For a dry run.
pub fn order(summary: &Summary, now: Timestamp) -> Outcome<Order> {
    let request = format!(
        "ask cert-manager to renew Certificate {}",
        certificate_name(summary)?
    );
    Ok(Order::new(request, summary, Cause::Certificate, now))
}

/// Gives what to wait for, and words for what was done.
pub async fn request(connection: &Connection, summary: &Summary) -> Outcome<(Goal, String)> {
    let certificate = certificate_name(summary)?;
    let (after_revision, opening) = set_issuing(connection, summary.kind, &certificate).await?;
    let goal = Goal::Renewal {
        certificate,
        after_revision,
        replaced: summary.fingerprint().map(str::to_owned),
    };
    Ok((goal, opening))
}

/// Fails once cert-manager or the operator has given up on a renewal.
pub fn check(goal: &Goal, sight: &Sight, refusals: &mut Refusals) -> Outcome<()> {
    let Goal::Renewal { after_revision, .. } = goal else {
        return Ok(());
    };
    let is_issued = sight.certificate.revision > Some(*after_revision);
    if let Some(issuing) = sight.certificate.condition("Issuing")
        && issuing.status == "False"
        && !is_issued
    {
        let message = format!("cert-manager could not renew. {}", describe(issuing));
        return Err(Failure::new(Exit::Negative, message));
    }
    let refusal = sight.summary.condition_with("TLSReady", &REFUSALS);
    let refusal = refusal.filter(|tls_ready| !tls_ready.is_true() && goal.is_noticed(&sight.summary));
    let is_believed = refusals.look(refusal.is_some());
    if let Some(refusal) = refusal.filter(|_| is_believed) {
        let message = format!("the operator refused the new certificate. {}", describe(refusal));
        return Err(Failure::new(Exit::Negative, message));
    }
    Ok(())
}

fn certificate_name(summary: &Summary) -> Outcome<String> {
    summary.require_awake()?;
    let resource = &summary.name;
    match summary.spec.tls.as_ref().map(|tls| &tls.source) {
        Some(Source::Issuer(_)) => Ok(summary.spec.names.certificate()),
        Some(Source::Secret { name, .. }) => Err(Failure::error(format!(
            "{resource} takes its certificate from Secret {name}, not from an issuerRef. \
             Put a new certificate in that Secret, and the operator rotates to it."
        ))),
        None => Err(Failure::error(format!(
            "the spec of {resource} does not turn TLS on, so there is nothing to rotate"
        ))),
    }
}

/// Two kinds of one name derive the same name for their Certificate, and only the first gets it.
fn check_owner(certificate: &Certificate, kind: ResourceKind) -> Outcome<()> {
    let mut owners = certificate.owner_references().iter();
    match owners.find(|owner| kinds::spelled(&owner.kind).is_some_and(|other| other != kind)) {
        Some(owner) => Err(Failure::error(format!(
            "Certificate {} belongs to {} {}, not to the {kind} of that name",
            certificate.name_any(),
            owner.kind,
            owner.name
        ))),
        None => Ok(()),
    }
}

/// Sets `Issuing`, as `cmctl renew` does. It gives the revision until now, and words for what was done.
async fn set_issuing(connection: &Connection, kind: ResourceKind, name: &str) -> Outcome<(i64, String)> {
    let mut retries_left = RETRIES_ON_CONFLICT;
    loop {
        let certificate: Certificate = connection.get(name).await?;
        check_owner(&certificate, kind)?;
        let status = certificate.status.clone().unwrap_or_default();
        let after_revision = status.revision.unwrap_or(0);
        if status.condition("Issuing").is_some_and(Condition::is_true) {
            let opening = format!("cert-manager is renewing Certificate {name} already");
            return Ok((after_revision, opening));
        }
        let patch = issuing_patch(&certificate, status.conditions.unwrap_or_default());
        let attempt = async {
            let api = connection.api::<Certificate>();
            match api.patch_status(name, &as_plugin(), &patch).await {
                Err(kube::Error::Api(status)) if status.code == HTTP_CONFLICT && retries_left > 0 => {
                    Ok(false)
                }
                result => result.map(|_| true),
            }
        };
        let what = format!("ask for a renewal of Certificate {name}");
        let is_written = connection.call(&what, attempt).await?;
        if is_written {
            let opening = format!("Asked cert-manager to renew Certificate {name}");
            return Ok((after_revision, opening));
        }
        retries_left -= 1;
    }
}

fn issuing_patch(certificate: &Certificate, mut conditions: Vec<Condition>) -> Patch<Value> {
    conditions.retain(|condition| condition.kind != "Issuing");
    conditions.push(Condition {
        kind: "Issuing".into(),
        status: "True".into(),
        reason: "ManuallyTriggered".into(),
        message: "Renewal requested with kubectl valkey rotate".into(),
        observed_generation: certificate.metadata.generation,
        // cert-manager discards a failed request only if it failed before this time.
        last_transition_time: Timestamp::from_second(Timestamp::now().as_second()).ok(),
    });
    // The patch replaces the whole list, so it must fail if cert-manager wrote in between.
    let version = json!({"resourceVersion": certificate.resource_version()});
    Patch::Merge(json!({"metadata": version, "status": {"conditions": conditions}}))
}
