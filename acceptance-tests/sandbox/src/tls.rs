//! The sandbox's certificate authority, and HTTPS servers under it.

use std::future::Future;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, DistinguishedName, DnType, IsCa, KeyPair,
};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::runtime::Task;

/// A certificate and its private key, both in PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

pub(crate) struct Authority {
    certificate: Certificate,
    key: KeyPair,
}

impl Authority {
    pub(crate) fn new() -> Result<Self> {
        let key = KeyPair::generate()?;
        let mut params = params("gpufleet sandbox", &[])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self { certificate: params.self_signed(&key)?, key })
    }

    pub(crate) fn pem(&self) -> String {
        self.certificate.pem()
    }

    pub(crate) fn server(&self) -> Result<Identity> {
        self.issue(params("server", &["127.0.0.1", "localhost", "kubernetes.default.svc"])?)
    }

    pub(crate) fn client(&self, user: &str, group: &str) -> Result<Identity> {
        let mut params = params(user, &[])?;
        params.distinguished_name.push(DnType::OrganizationName, group);
        self.issue(params)
    }

    fn issue(&self, params: CertificateParams) -> Result<Identity> {
        let key = KeyPair::generate()?;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.certificate, &self.key)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

fn params(common_name: &str, hosts: &[&str]) -> Result<CertificateParams> {
    let mut params =
        CertificateParams::new(hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>())?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}

/// An HTTPS server on a free loopback port. Dropping it closes its connections too.
pub(crate) struct Server {
    pub(crate) url: String,
    _task: Task,
}

impl Server {
    /// An error from `handle` closes the connection with no reply.
    pub(crate) fn start<F>(
        authority: &Authority,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Result<Response<Body>>> + Send + 'static,
    {
        let identity = authority.server()?;
        let config = ServerConfig::builder_with_provider(Arc::new(
            rustls::crypto::aws_lc_rs::default_provider(),
        ))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?],
            PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?,
        )?;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let url = format!("https://{}", listener.local_addr()?);

        let task = Task::spawn(async move {
            let listener =
                tokio::net::TcpListener::from_std(listener).expect("the runtime takes a listener");
            let mut connections = JoinSet::new();
            loop {
                let Ok((stream, _)) = listener.accept().await else { continue };
                while connections.try_join_next().is_some() {}
                let (acceptor, service) = (acceptor.clone(), service_fn(handle.clone()));
                connections.spawn(async move {
                    stream.set_nodelay(true)?;
                    let stream = TokioIo::new(acceptor.accept(stream).await?);
                    anyhow::Ok(http1::Builder::new().serve_connection(stream, service).await?)
                });
            }
        });
        Ok(Self { url, _task: task })
    }
}
