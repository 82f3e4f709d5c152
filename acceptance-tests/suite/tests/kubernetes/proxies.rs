//! Reaching a cluster through a bastion.

use std::io::{BufRead, BufReader, Read, Write, copy};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;

use gpufleet_sandbox::{Connection, Sandbox};
use gpufleet_suite::{Cli, Stack};

use crate::connection::{at, project};

/// Only the proxies know this name.
const HIDDEN: &str = "cluster.invalid";

/// A proxy that greets each client, and then joins it to the sandbox.
fn proxy(greet: fn(&mut TcpStream)) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let server = Sandbox::shared().connection().host.replace("https://", "");
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            greet(&mut client);
            let server = TcpStream::connect(&server).unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                thread::spawn(move || copy(&mut from, &mut to));
            }
        }
    });
    address
}

/// Wants the user `me` with the password `p@ss`.
fn http(client: &mut TcpStream) {
    let lines = BufReader::new(&*client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    assert!(head[0].starts_with(&format!("CONNECT {HIDDEN}:443 ")));
    assert!(head.iter().any(|line| line.ends_with(": Basic bWU6cEBzcw==")));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
}

/// RFC 1928 without authentication, as `ssh -D` serves it.
fn socks(client: &mut TcpStream) {
    let by_name = [&[5, 1, 0, 3, HIDDEN.len() as u8], HIDDEN.as_bytes(), &443_u16.to_be_bytes()];
    let granted = [5, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for (expected, answer) in [(vec![5, 1, 0], &[5, 0][..]), (by_name.concat(), &granted)] {
        let mut received = vec![0; expected.len()];
        client.read_exact(&mut received).unwrap();
        assert_eq!(received, expected);
        client.write_all(answer).unwrap();
    }
}

#[test]
fn a_proxy_carries_every_request() {
    let (direct, hcl) = (Sandbox::shared().connection(), project());
    let behind = Connection { host: HIDDEN.to_owned(), ..direct.clone() };
    let login = format!("token = {:?}\ntls_server_name = \"localhost\"", direct.token);
    let through = |url: String| at(&behind, &format!("{login}\nproxy_url = {url:?}"));

    let stack = Stack::new(Cli::Tofu, through(format!("socks5://{}", proxy(socks))));
    stack.apply(&hcl);
    let with_password = format!("me:p%40ss@{}", proxy(http));
    stack.set_provider(through(format!("http://{with_password}")));
    stack.plan(&hcl).assert_empty();

    let stack = stack.env("HTTPS_PROXY", with_password);
    stack.set_provider(at(&behind, &login));
    stack.plan(&hcl).assert_empty();
    // The proxy would refuse this server, which is on this machine.
    stack.set_provider(at(direct, &login));
    stack.plan(&hcl).assert_empty();
}
