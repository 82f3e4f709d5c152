mod server;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use gpufleet_plugin::{Context, Problem, Result};
use server::{HANG_UP, Server, reply, reply_with};

use super::request::LARGEST_REPLY;
use super::*;

static VENDOR: Vendor = Vendor {
    name: "Acme",
    message: |refusal| refusal.string_at(&["/message"]),
    is_gone: |refusal| refusal.text.contains("no such thing"),
    advice: |refusal| (refusal.status == 401).then(|| "Check the key.".to_owned()),
};

fn client_with(url: &str, connection: &Connection) -> Client {
    Client::new(&VENDOR, base_url("acme.url", url).unwrap(), connection).unwrap()
}

fn client(server: &Server) -> Client {
    client_with(&server.url, &Connection::default())
}

async fn send(request: Request<'_>) -> Result<u32, Error> {
    request.send(&Context::standalone()).await
}

async fn failure(request: Request<'_>) -> String {
    Problem::from(send(request).await.unwrap_err()).to_string()
}

/// Issues `token-1`, `token-2` and so on.
struct Counter(AtomicU32, Option<Duration>);

impl TokenSource for Counter {
    fn issue<'a>(&'a self, _cx: &'a Context) -> BoxFuture<'a, Result<Token>> {
        let value = format!("token-{}", self.0.fetch_add(1, Ordering::Relaxed) + 1).into();
        Box::pin(async move { Ok(Token { value, lifetime: self.1 }) })
    }
}

fn renewing(server: &Server, lifetime: Option<Duration>) -> Client {
    client(server).with_credentials(Credentials::renewable(Counter(0.into(), lifetime)))
}

#[tokio::test]
async fn a_name_stays_one_segment_and_one_parameter() {
    let server = Server::playing([reply(200, "1")]).await;
    let client = client_with(&format!("{}/base/", server.url), &Connection::default());
    send(client.get(["things", "../a b?c#d;%2F\n"]).query("name", "x&y=z")).await.unwrap();
    let line = "GET /base/things/..%2Fa%20b%3Fc%23d%3B%252F%0A?name=x%26y%3Dz HTTP/1.1";
    assert_eq!(server.requests()[0].lines().next(), Some(line));

    for id in ["", ".", ".."] {
        assert!(failure(client.delete(["things", id])).await.contains("cannot be a name or an id"));
    }
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_repeatable_request_outlasts_passing_failures() {
    let server = Server::playing([reply(500, ""), HANG_UP, reply(502, ""), reply(200, "7")]).await;
    assert_eq!(send(client(&server).get(["a"])).await.unwrap(), 7);
}

#[tokio::test]
async fn retries_end() {
    let server = Server::playing([reply(503, "down for now")]).await;
    assert!(failure(client(&server).get(["a"])).await.contains("down for now"));
    assert_eq!(server.requests().len(), retry::TRANSIENT.attempts as usize);
}

#[tokio::test]
async fn a_post_is_repeated_only_when_it_cannot_have_happened() {
    for (first, sends) in [
        (reply(429, ""), 2),
        (reply(408, ""), 2),
        (reply(503, ""), 1),
        (HANG_UP, 1),
        (reply(403, ""), 1),
    ] {
        let server = Server::playing([first, reply(200, "1")]).await;
        let outcome = send(client(&server).post(["a"]).json(&1)).await;
        assert_eq!((server.requests().len(), outcome.is_ok()), (sends, sends == 2));
    }
}

#[tokio::test]
async fn retry_after_sets_the_pause() {
    let server = Server::playing([reply_with(429, "retry-after: 65", "")]).await;
    let client = client(&server);
    let waiting = tokio::time::timeout(Duration::from_millis(300), send(client.get(["a"]))).await;
    assert!(waiting.is_err() && server.requests().len() <= 1);
}

#[tokio::test]
async fn a_create_whose_reply_was_lost_is_found_and_not_repeated() {
    let (server, cx) = (Server::playing([HANG_UP]).await, Context::standalone());
    let client = client(&server);
    let made = client.post(["a"]).create(&cx, OnRepeat::Refused, || async { Ok(Some(9)) }).await;
    assert_eq!((made.unwrap(), server.requests().len()), (9, 1));
}

#[tokio::test]
async fn a_create_that_left_no_trace_is_sent_again_unless_it_was_answered_with_a_success() {
    for on_repeat in [OnRepeat::Refused, OnRepeat::Duplicates] {
        for (first, made) in
            [(reply(500, ""), Some(1)), (HANG_UP, Some(1)), (reply(200, "<p>"), None)]
        {
            let server = Server::playing([first, reply(200, "1")]).await;
            let (client, cx) = (client(&server), Context::standalone());
            let outcome = client.post(["a"]).create(&cx, on_repeat, || async { Ok(None) }).await;
            assert_eq!(outcome.ok(), made);
        }
    }
}

#[tokio::test]
async fn a_create_that_could_duplicate_is_awaited_for_as_long_as_it_was_in_flight() {
    let slow = Duration::from_millis(200);
    let server = Server::start(None, move |_, _| {
        std::thread::sleep(slow);
        reply(504, "")
    });
    let server = server.await;
    let (client, cx, start) = (client(&server), Context::standalone(), std::time::Instant::now());
    let find = || async { Ok((start.elapsed() >= slow * 2).then_some(9)) };
    let made = client.post(["a"]).create(&cx, OnRepeat::Duplicates, find).await;
    assert_eq!((made.unwrap(), server.requests().len()), (9, 1));
}

#[tokio::test]
async fn a_failed_delete_succeeds_only_if_the_object_is_seen_to_be_gone() {
    let server = Server::playing([reply(404, "no such thing")]).await;
    let (client, cx) = (client(&server), Context::standalone());
    for (found, is_removed) in
        [(Ok(None), true), (Ok(Some(1)), false), (Err(Problem::bug("")), false)]
    {
        assert_eq!(client.delete(["a"]).remove(&cx, || async { found }).await.is_ok(), is_removed);
    }
}

#[tokio::test]
async fn an_expected_refusal_is_not_retried() {
    let server = Server::playing([reply(500, "oops"), reply(500, "it is running")]).await;
    failure(client(&server).delete(["a"]).expecting(500, "is running")).await;
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn only_a_write_may_be_answered_with_nothing() {
    let server = Server::playing([reply(200, "")]).await;
    let (client, cx) = (client(&server), Context::standalone());
    assert!(client.get(["a"]).send::<Option<u32>>(&cx).await.is_err());
    assert!(client.put(["a"]).send::<Option<u32>>(&cx).await.is_ok());
}

#[tokio::test]
async fn a_refused_create_adopts_nothing() {
    let (server, cx) = (Server::playing([reply(409, "taken")]).await, Context::standalone());
    let client = client(&server);
    let made = client.post(["a"]).create(&cx, OnRepeat::Refused, || async { Ok(Some(9)) }).await;
    assert!(made.unwrap_err().is(409, "taken"));
}

#[tokio::test]
async fn only_the_vendors_own_404_means_gone() {
    let replies = [reply(404, "no such thing"), reply(404, "<html>"), reply(403, "no such thing")];
    let server = Server::playing(replies).await;
    let (client, cx) = (client(&server), Context::standalone());
    assert_eq!(client.get(["a"]).find::<u32>(&cx).await.unwrap(), None);
    assert!(client.get(["a"]).find::<u32>(&cx).await.unwrap_err().is(404, "a web page"));
    assert!(client.get(["a"]).find::<u32>(&cx).await.is_err());
}

#[tokio::test]
async fn parallel_calls_share_one_renewal_after_a_401() {
    let answer =
        |_, request: &str| reply(if request.contains("Bearer token-2") { 200 } else { 401 }, "1");
    let server = Server::start(None, answer).await;
    let client = renewing(&server, None);
    let outcomes = join_all((0..8).map(|_| send(client.post(["a"])))).await;
    assert!(outcomes.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_second_401_is_final() {
    let server = Server::playing([reply(401, "")]).await;
    assert!(failure(renewing(&server, None).get(["a"])).await.contains("Check the key."));
    assert_eq!(server.requests().len(), 2);
}

#[tokio::test]
async fn a_token_is_kept_until_it_is_about_to_expire() {
    for (lifetime, second) in [(Duration::from_hours(1), "token-1"), (Duration::ZERO, "token-2")] {
        let server = Server::playing([reply(200, "1")]).await;
        let client = renewing(&server, Some(lifetime));
        send(client.get(["a"])).await.unwrap();
        send(client.get(["a"])).await.unwrap();
        assert!(server.requests()[1].contains(second));
    }
}

#[tokio::test]
async fn an_expired_jwt_in_a_file_is_read_again() {
    let (server, file) =
        (Server::playing([reply(200, "1")]).await, tempfile::NamedTempFile::new().unwrap());
    let client = client(&server).with_credentials(Credentials::token_file(file.path()));
    for token in ["e30.eyJleHAiOjF9.expired", "fresh"] {
        std::fs::write(file.path(), format!("\u{feff}{token}\r\n")).unwrap();
        send(client.get(["a"])).await.unwrap();
        assert!(server.requests().pop().unwrap().contains(&format!("Bearer {token}\r\n")));
    }
}

#[tokio::test]
async fn a_token_file_may_be_utf_16_and_has_a_limit() {
    let (server, file) =
        (Server::playing([reply(200, "1")]).await, tempfile::NamedTempFile::new().unwrap());
    let call = async || {
        send(client(&server).with_credentials(Credentials::token_file(file.path())).get(["a"]))
            .await
    };
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let saved: Vec<_> = "\u{feff}t0ken\r\nmore".encode_utf16().flat_map(unit).collect();
        std::fs::write(file.path(), saved).unwrap();
        call().await.unwrap();
        assert!(server.requests().pop().unwrap().contains("Bearer t0ken\r\n"));
    }
    file.as_file().set_len(1 << 36).unwrap();
    assert!(Problem::from(call().await.unwrap_err()).to_string().contains("limit of 8 MiB"));
}

#[tokio::test]
async fn credentials_do_not_follow_a_redirect() {
    let elsewhere = Server::playing([reply(200, "1")]).await;
    let location = format!("location: {}/login?ticket=t0p", elsewhere.url);
    let server = Server::playing([reply_with(307, &location, "")]).await;
    let client = client(&server).with_credentials(Credentials::header("x-key", "key-123".into()));
    let text = failure(client.get(["a"])).await;
    assert!(text.contains(&format!("redirects to {}/login.", elsewhere.url)), "{text}");
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn a_refusal_is_quoted_without_the_secrets_in_it() {
    let server = Server::playing([reply(400, r#"{"message":"key-123 sent pass-456"}"#)]).await;
    let client = client(&server).with_credentials(Credentials::bearer("key-123".into()));
    let expected = format!(
        "Acme refused the request: PUT {}/a was answered with 400 Bad Request.\n\n\
         (hidden) sent (hidden)\n\nx-request-id: r-1",
        server.url
    );
    assert_eq!(failure(client.put(["a"]).hiding("pass-456")).await, expected);
}

#[tokio::test]
async fn a_reply_that_is_too_large_or_of_another_shape_is_an_error_that_quotes_none_of_it() {
    let server =
        Server::playing([reply(200, &"1".repeat(LARGEST_REPLY + 1)), reply(200, r#""t0ken""#)])
            .await;
    let client = client(&server);
    assert!(failure(client.get(["a"])).await.contains("more than 1 MiB"));
    let text = failure(client.get(["a"])).await;
    assert!(
        text.contains("invalid type: string, expected u32") && !text.contains("t0ken"),
        "{text}"
    );
}

#[tokio::test]
async fn a_server_that_never_answers_runs_into_the_request_timeout() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let connection =
        Connection { request_timeout: Some(Duration::from_millis(50)), ..Connection::default() };
    let client = client_with(&format!("http://{}", silent.local_addr().unwrap()), &connection);
    assert!(failure(client.post(["a"])).await.contains("timed out"));
}

#[tokio::test]
async fn a_private_ca_is_trusted_only_when_it_is_configured() {
    let (server, pem) = Server::with_tls().await;
    assert!(failure(client(&server).get(["a"])).await.contains("set `ca_certificate`"));
    let connection = Connection { ca_certificate: Some(pem), ..Connection::default() };
    assert_eq!(send(client_with(&server.url, &connection).get(["a"])).await.unwrap(), 1);
}

#[tokio::test]
async fn requests_go_through_the_configured_proxy() {
    let (proxy, server) =
        (Server::playing([reply(200, "2")]).await, Server::playing([reply(200, "1")]).await);
    let connection =
        Connection { proxy_url: Some(proxy.url.as_str().into()), ..Connection::default() };
    assert_eq!(send(client_with(&server.url, &connection).get(["a"])).await.unwrap(), 2);
    assert!(proxy.requests()[0].starts_with(&format!("GET {}/a ", server.url)));
}

#[test]
fn an_address_needs_a_scheme_and_holds_no_password() {
    for bad in [
        "",
        "acme.example",
        "ftp://acme.example",
        "https://u:pw@acme.example",
        "https://acme.example?a",
    ] {
        assert!(check_url(bad).is_err_and(|reason| !reason.contains("pw")), "{bad}");
    }
}

#[test]
fn a_setting_is_trimmed_and_falls_back_to_the_environment() {
    assert_eq!(token_from(Some("\u{feff}key\r\n".into()), &["CARGO_PKG_NAME"]), Some("key".into()));
    let fallback = from_env(Some(" ".into()), &["GPUFLEET_NEVER_SET", "CARGO_PKG_NAME"]);
    assert_eq!(fallback.as_deref(), Some("gpufleet-platforms"));
}
