//! Where the CLI connects: a Unix socket in a private folder, or loopback TCP on Windows.

use std::io;
use std::time::Duration;

use futures::Stream;
#[cfg(not(unix))]
use tokio::net::{TcpListener as Socket, TcpStream as Connection};
#[cfg(unix)]
use tokio::net::{UnixListener as Socket, UnixStream as Connection};

pub const NETWORK: &str = if cfg!(unix) { "unix" } else { "tcp" };

pub struct Listener {
    socket: Socket,
    address: String,
    #[cfg(unix)]
    _folder: tempfile::TempDir,
}

impl Listener {
    #[cfg(unix)]
    pub async fn bind() -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        use std::path::{Path, PathBuf};

        let bind_in = |parent: &Path| {
            let private = std::fs::Permissions::from_mode(0o700);
            let folder = tempfile::Builder::new()
                .prefix("plugin")
                .permissions(private)
                .tempdir_in(parent)?;
            let path = folder.path().join("socket");
            Ok(Self {
                socket: Socket::bind(&path)?,
                address: path.display().to_string(),
                _folder: folder,
            })
        };
        let preferred = std::env::var_os("PLUGIN_UNIX_SOCKET_DIR")
            .map_or_else(std::env::temp_dir, PathBuf::from);
        // A socket's path is limited to about 100 bytes, which a CI job's TMPDIR can exceed.
        bind_in(&preferred).or_else(|_: io::Error| bind_in(Path::new("/tmp")))
    }

    #[cfg(not(unix))]
    pub async fn bind() -> io::Result<Self> {
        let socket = Socket::bind((std::net::Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self { address: socket.local_addr()?.to_string(), socket })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn connections(&self) -> impl Stream<Item = Connection> {
        futures::stream::unfold(&self.socket, |socket| async move {
            loop {
                match socket.accept().await {
                    Ok((connection, _)) => return Some((connection, socket)),
                    Err(error) => tracing::warn!(%error, "could not accept a connection"),
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        })
    }
}
