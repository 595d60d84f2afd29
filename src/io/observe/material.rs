//! Reads the TLS source and judges what it holds.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::reader::{Reader, binary_entries, name_conflict, secret_data};
use crate::api::CaBundle;
use crate::io::kube::ApiError;
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::names::CA_KEY;
use crate::model::reason::{Note, Reason};
use crate::model::state::{Identity, StoredState};
use crate::pki::{self, Anchoring, Entry, Material, Purpose, Root};
use crate::plan::snapshot::Offer;
use crate::spec::material::{self, KeyNames, Refusal, SecretData};
use crate::spec::{Source, Tls};

/// A source that cannot be read is a finding like any other, and the pass goes on.
impl From<ApiError> for Refusal {
    fn from(error: ApiError) -> Refusal {
        error.note().into()
    }
}

/// What the TLS source holds, checked.
struct Materials {
    server: Material,
    peer: Option<Material>,
}

/// The content of `caBundle` or `clientCABundle`.
struct Bundle {
    /// For messages.
    label: String,
    bytes: Vec<u8>,
}

impl Bundle {
    fn entry(&self) -> Entry<'_> {
        Entry {
            label: self.label.clone(),
            bytes: &self.bytes,
        }
    }
}

impl Reader<'_> {
    pub(super) async fn offer(
        &self,
        state: &StoredState,
        keyring: &mut Keyring,
    ) -> Option<Result<Offer, Refusal>> {
        let tls = self.spec.tls.as_ref()?;
        let Materials { server, peer } = match self.materials(tls, state).await {
            Ok(materials) => materials,
            Err(refusal) => return Some(Err(refusal)),
        };
        [&server]
            .into_iter()
            .chain(&peer)
            .for_each(|material| keyring.add_material(material));
        let roots = |material: &Material| material.roots.iter().map(|(root, _)| root.clone()).collect();
        let mut offer = Offer {
            is_split: tls.internal_ca.is_some(),
            roots: roots(&server),
            peer_roots: peer.as_ref().map(roots).unwrap_or_default(),
            identity: Identity {
                server: server.leaf,
                peer: peer.map(|material| material.leaf),
            },
            ..Offer::default()
        };
        if let Some(bundle) = &tls.client_ca_bundle {
            offer.add_client_bundle(self.client_roots(bundle, keyring).await, state, self.now);
        }
        Some(Ok(offer))
    }

    async fn client_roots(&self, bundle: &CaBundle, keyring: &mut Keyring) -> Result<Vec<Root>, Note> {
        let bundle = self.bundle(bundle, "spec.tls.clientCABundle").await;
        let anchors = material::judge_client_bundle(&bundle.map_err(|refusal| refusal.note)?.entry())?;
        Ok(keyring.add_roots(anchors))
    }

    async fn materials(&self, tls: &Tls, state: &StoredState) -> Result<Materials, Refusal> {
        let (name, data, keys) = match &tls.source {
            Source::Secret { name, keys } => (
                name.clone(),
                self.required(name, "spec.tls.existingSecret").await?,
                keys.clone(),
            ),
            Source::Issuer(_) => (
                self.spec.names.certificate(),
                self.issued(&self.spec.names.certificate()).await?,
                KeyNames::default(),
            ),
        };
        let bundle = match &tls.ca_bundle {
            Some(bundle) => Some(self.bundle(bundle, "spec.tls.caBundle").await?),
            None => None,
        };
        let bundle = bundle.as_ref();
        let server = material::judge_server(
            &name,
            &data,
            &keys,
            bundle.map(Bundle::entry),
            tls.has_peer_certificate(),
            self.now,
        )
        .map_err(|refusal| material::with_advice_for(self.spec.issuer(), refusal))?;
        if let Some(missing) = pki::missing_names(&server.leaf, tls.server_name.as_slice()).first() {
            let message = format!(
                "The certificate in Secret {name} lacks {missing:?}. Add that name, or remove networking.tls.serverName."
            );
            return Err(Reason::NamesMissing.note(message).into());
        }
        if let Some(refusal) = material::drops_outside_names(&name, &server.leaf, self.spec, state, self.now)
        {
            return Err(refusal);
        }
        let Some((name, peer)) = self.peer(tls, bundle).await? else {
            return Ok(Materials { server, peer: None });
        };
        match material::conflict(&server, &peer, &name, tls.internal_ca.is_some()) {
            Some(conflict) => Err(conflict),
            None => Ok(Materials {
                server,
                peer: Some(peer),
            }),
        }
    }

    /// What nodes show each other, with the name of its Secret.
    async fn peer(&self, tls: &Tls, bundle: Option<&Bundle>) -> Result<Option<(String, Material)>, Refusal> {
        let keys = KeyNames::default();
        if tls.internal_ca.is_some() {
            let name = self.spec.names.peer_certificate();
            let data = self.issued(&name).await?;
            // `caBundle` is for the server, and none of its roots may come to admit clients.
            let peer = material::judge_with(
                &name,
                &data,
                &keys,
                None,
                Purpose::Client,
                Anchoring::TopOfChain,
                self.now,
            )?;
            return Ok(Some((name, peer)));
        }
        let Some(name) = &tls.peer_secret else {
            return Ok(None);
        };
        let data = self.required(name, "spec.tls.peerSecret").await?;
        let peer = material::judge(
            name,
            &data,
            &keys,
            bundle.map(Bundle::entry),
            Purpose::Client,
            self.now,
        )?;
        Ok(Some((name.clone(), peer)))
    }

    async fn required(&self, name: &str, field: &str) -> Result<SecretData, Refusal> {
        self.secret(name)
            .await?
            .ok_or_else(|| missing(Kind::Secret, name, field))
    }

    async fn issued(&self, name: &str) -> Result<SecretData, Refusal> {
        match self.api.get::<Secret>(name).await? {
            Some(secret) if self.renderer.has_our_labels(&secret.metadata) => Ok(secret_data(secret)),
            Some(_) => Err(name_conflict(Kind::Secret, name).into()),
            None => Err(Reason::Issuing
                .note(format!("Waiting for cert-manager to issue Certificate {name}."))
                .into()),
        }
    }

    /// The certificates alone, for a Job.
    pub(super) async fn pem_of(
        &self,
        bundle: Option<&CaBundle>,
        field: &str,
    ) -> Result<Option<String>, Note> {
        let Some(bundle) = bundle else { return Ok(None) };
        let bundle = self.bundle(bundle, field).await.map_err(|refusal| refusal.note)?;
        material::roots_as_pem(&bundle.entry()).map(Some)
    }

    async fn bundle(&self, bundle: &CaBundle, field: &str) -> Result<Bundle, Refusal> {
        let (kind, name) = match &bundle.secret_name {
            Some(name) => (Kind::Secret, name.as_str()),
            None => (
                Kind::ConfigMap,
                bundle.config_map_name.as_deref().unwrap_or_default(),
            ),
        };
        let data = match kind {
            Kind::Secret => self.secret(name).await?,
            _ => self.api.get::<ConfigMap>(name).await?.map(config_map_data),
        };
        let mut data = data.ok_or_else(|| missing(kind, name, field))?;
        let key = bundle
            .key
            .as_deref()
            .filter(|key| !key.is_empty())
            .unwrap_or(CA_KEY);
        match data.remove(key) {
            Some(bytes) => Ok(Bundle {
                label: format!("key {key:?} of {kind} {name}"),
                bytes,
            }),
            None => Err(material::missing_keys(
                &format!("{kind} {name}"),
                [key],
                &data,
                &format!("Add it, or mend {field}.key."),
            )
            .into()),
        }
    }

    /// Their PEM goes to the keyring, where it can stand in for a bundle that the serving Secret has lost.
    /// A ConfigMap that cannot be read counts as empty: writing it then fails, and that is reported.
    pub(super) async fn published_roots(&self, keyring: &mut Keyring) -> Vec<Root> {
        let map = self.api.get::<ConfigMap>(&self.spec.names.ca_config_map()).await;
        let pem = map
            .ok()
            .flatten()
            .and_then(|map| map.data?.remove(CA_KEY))
            .unwrap_or_default();
        let roots = pki::read_anchors(&Entry {
            label: String::new(),
            bytes: pem.as_bytes(),
        })
        .unwrap_or_default();
        keyring.add_roots(roots)
    }
}

pub(super) fn config_map_data(map: ConfigMap) -> SecretData {
    let text = map
        .data
        .into_iter()
        .flatten()
        .map(|(key, text)| (key, text.into_bytes()));
    text.chain(binary_entries(map.binary_data)).collect()
}

fn missing(kind: Kind, name: &str, field: &str) -> Refusal {
    Reason::SecretMissing
        .note(format!(
            "{kind} {name} does not exist in this namespace. Create it, or mend {field}."
        ))
        .into()
}
