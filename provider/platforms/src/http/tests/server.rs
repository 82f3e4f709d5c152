//! A loopback server that plays back raw replies.

use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// Closes the connection without a word.
pub const HANG_UP: String = String::new();

pub fn reply(status: u16, body: &str) -> String {
    reply_with(status, "x-request-id: r-1", body)
}

pub fn reply_with(status: u16, header: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} X\r\n{header}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
    )
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Gives the replies in order, and the last one from then on.
    pub async fn playing(replies: impl Into<Vec<String>>) -> Self {
        let replies = replies.into();
        Self::start(None, move |index, _| replies[index.min(replies.len() - 1)].clone()).await
    }

    /// Also returns its certificate, which nothing trusts yet.
    pub async fn with_tls() -> (Self, String) {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(issued.key_pair.serialize_der().into());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![issued.cert.der().clone()], key)
            .unwrap();
        let server = Self::start(Some(Arc::new(config).into()), |_, _| reply(200, "1")).await;
        (server, issued.cert.pem())
    }

    /// `answer` is given each request's number and text.
    pub async fn start(
        tls: Option<TlsAcceptor>,
        answer: impl Fn(usize, &str) -> String + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        let answer = move |request: String| {
            let mut log = log.lock().unwrap();
            let reply = answer(log.len(), &request);
            log.push(request);
            reply
        };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                _ = match &tls {
                    None => serve(stream, &answer).await,
                    Some(tls) => match tls.accept(stream).await {
                        Ok(stream) => serve(stream, &answer).await,
                        Err(refused) => Err(refused),
                    },
                };
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    answer: impl Fn(String) -> String,
) -> std::io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).await? > 0 {}
    let length =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).await?;
    stream.write_all(answer(request).as_bytes()).await?;
    stream.shutdown().await
}
