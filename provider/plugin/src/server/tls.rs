//! Mutual TLS that admits one client: the CLI that started this process.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use futures::{Stream, StreamExt};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig,
    SignatureScheme,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::Failure;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const HANDSHAKES_AT_ONCE: usize = 32;

pub struct Pinned {
    acceptor: TlsAcceptor,
    certificate: CertificateDer<'static>,
}

impl Pinned {
    /// Makes a certificate for this process, and trusts only the client's.
    pub fn to(client_pem: &str) -> Result<Self, Failure> {
        let provider = Arc::new(quick_to_start());
        let verifier = OnlyClient {
            certificate: CertificateDer::from_pem_slice(client_pem.as_bytes())?,
            algorithms: provider.signature_verification_algorithms,
        };
        let ours = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let (certificate, key) =
            (ours.cert.der().clone(), PrivatePkcs8KeyDer::from(ours.key_pair.serialize_der()));
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_single_cert(vec![certificate.clone()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self { acceptor: Arc::new(config).into(), certificate })
    }

    /// Our certificate, as the handshake line carries it.
    pub fn certificate(&self) -> String {
        STANDARD_NO_PAD.encode(&self.certificate)
    }

    /// The connections that prove to be the CLI's. A silent stranger does not hold up the others.
    pub fn accept<C>(&self, connections: impl Stream<Item = C>) -> impl Stream<Item = TlsStream<C>>
    where
        C: AsyncRead + AsyncWrite + Unpin,
    {
        connections
            .map(|connection| {
                tokio::time::timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(connection))
            })
            .buffer_unordered(HANDSHAKES_AT_ONCE)
            .filter_map(|handshake| async {
                handshake
                    .ok()?
                    .inspect_err(|error| tracing::warn!(%error, "refused a connection"))
                    .ok()
            })
    }
}

/// A plan starts us three times, and aws-lc spends up to a tenth of a second on entropy before its first random
/// byte. ring asks the system for them, but cannot verify the CLI's P-521 key.
#[expect(
    deprecated,
    reason = "ring has no post-quantum exchange, which a local socket can do without"
)]
fn quick_to_start() -> CryptoProvider {
    let CryptoProvider { signature_verification_algorithms, .. } =
        crypto::aws_lc_rs::default_provider();
    CryptoProvider { signature_verification_algorithms, ..crypto::ring::default_provider() }
}

#[derive(Debug)]
struct OnlyClient {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for OnlyClient {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let is_ours = *presented == self.certificate;
        is_ours.then(ClientCertVerified::assertion).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
