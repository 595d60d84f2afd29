//! Knows a node by the exact certificate that we deployed. That still works once it has expired, or if it
//! lacks the pod's name. A chain check would not do: other teams get certificates from the same CA, for any name.

use std::sync::Arc;

use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::sign::SingleCertAndKey;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use crate::model::keyring::KeyPair;
use crate::pki;

const NOT_DEPLOYED: Error = Error::InvalidCertificate(CertificateError::ApplicationVerificationFailure);

/// Whether a handshake failed because the node showed a certificate that is not one of ours.
pub fn is_from_stranger(error: &std::io::Error) -> bool {
    error.get_ref().and_then(|cause| cause.downcast_ref()) == Some(&NOT_DEPLOYED)
}

#[derive(Debug)]
struct KnownNodes {
    deployed: Vec<String>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// `None` if the client's `identity` cannot be read.
pub fn client_config(deployed: &[String], identity: Option<&KeyPair>) -> Option<Arc<ClientConfig>> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = Arc::new(KnownNodes {
        deployed: deployed.to_vec(),
        algorithms: provider.signature_verification_algorithms,
    });
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .ok()?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let mut config = match identity {
        Some(pair) => {
            let identity = pki::client_identity(&pair.chain_pem, &pair.key_pem)?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    };
    // A resumed session would report the certificate from before a rotation.
    config.resumption = Resumption::disabled();
    Some(Arc::new(config))
}

impl KnownNodes {
    /// Takes the key from the certificate itself, since webpki refuses to parse an X.509 v1 leaf.
    fn verify_signature(
        &self,
        message: &[u8],
        leaf: &[u8],
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let spki =
            SubjectPublicKeyInfoDer::from(pki::public_key_info(leaf).ok_or(CertificateError::BadEncoding)?);
        let key = webpki::RawPublicKeyEntity::try_from(&spki).map_err(|_| CertificateError::BadEncoding)?;
        let for_scheme = self
            .algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme);
        let mut candidates = for_scheme.flat_map(|(_, algorithms)| algorithms.iter());
        if candidates.any(|algorithm| {
            key.verify_signature(*algorithm, message, signed.signature())
                .is_ok()
        }) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }
}

impl ServerCertVerifier for KnownNodes {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.deployed.contains(&pki::fingerprint(leaf)) {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(NOT_DEPLOYED)
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let spki =
            SubjectPublicKeyInfoDer::from(pki::public_key_info(leaf).ok_or(CertificateError::BadEncoding)?);
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &spki, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
