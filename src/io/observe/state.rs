//! Reads the two Secrets that are the operator's own.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use super::Recollection;
use super::reader::{owned_or_conflict, parsed, secret_data};
use crate::io::kube::Api;
use crate::io::mint::SystemMint;
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::render::Renderer;
use crate::spec::credentials::{self, Credentials};
use crate::spec::stored::{self, LaterFormat};

pub struct Stored {
    pub state: StoredState,
    pub version: Option<String>,
    pub credentials: Credentials,
}

pub async fn read(
    api: &Api<'_>,
    renderer: Renderer<'_>,
    recollection: &Recollection,
    keyring: &mut Keyring,
) -> Result<Stored, Note> {
    let names = &renderer.spec.names;
    let secret = own_secret(api, renderer, &names.serving_secret()).await?;
    let version = secret.metadata.resource_version.clone();
    let copy = || {
        let copy = recollection.serving_secret.as_ref();
        let copy = copy.and_then(|copy| serde_json::from_value(copy.unpack()?).ok());
        secret_data(copy.unwrap_or_default())
    };
    let state = stored::open(&secret_data(secret), copy, keyring).map_err(|LaterFormat(format)| {
        let name = names.serving_secret();
        Reason::InvalidSpec.note(format!(
            "Secret {name} has format {format}, from a later release. Upgrade the operator again."
        ))
    })?;

    let own = secret_data(own_secret(api, renderer, &names.operator_secret()).await?);
    let mut credentials = credentials::choose(&own, &state, &SystemMint, Timestamp::now(), keyring);
    if !renderer.spec.is_cluster() {
        let has_sentinels = renderer.spec.sentinel.is_some() || state.sentinels.is_some();
        credentials = credentials
            .and_then(|chosen| credentials::add_default_password(&own, &SystemMint, chosen, keyring))
            .and_then(|chosen| {
                credentials::add_sentinel_seed(&own, has_sentinels, &SystemMint, chosen, keyring)
            });
    }
    let credentials = credentials
        .ok_or_else(|| Reason::ApiError.note("The operator could not generate its credentials."))?;
    Ok(Stored {
        state,
        version,
        credentials,
    })
}

/// One that does not exist is empty, and has no version.
async fn own_secret(api: &Api<'_>, renderer: Renderer<'_>, name: &str) -> Result<Secret, Note> {
    let secret = owned_or_conflict(api, renderer, Kind::Secret, name).await?;
    Ok(parsed(secret)?.unwrap_or_default())
}
