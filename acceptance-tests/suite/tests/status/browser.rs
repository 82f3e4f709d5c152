//! Chromium, driven by its DevTools protocol over a pipe. It can resolve no name, and so reaches no other machine.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use gpufleet_sandbox::repository_root;
use serde_json::{Value, json};
use tempfile::TempDir;

const OPTIONS: [&str; 11] = [
    "--headless",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
];

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    folder: TempDir,
    session: Value,
    events: Vec<Value>,
}

impl Browser {
    pub fn start() -> Self {
        let program = {
            let found =
                Command::new(repository_root().join("scripts/find-chromium")).output().unwrap();
            assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
            String::from_utf8(found.stdout).unwrap()
        };
        let folder = tempfile::tempdir().unwrap();
        // Chromium refuses to start its own sandbox as root.
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        // It takes commands on descriptor 3 and answers on 4, and ends when those close.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >"$HOME/log" 2>&1"#, "sh"])
            .arg(program.trim_end())
            .args(OPTIONS)
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}/profile", folder.path().display()))
            .env("HOME", folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Self { process, replies, folder, session: Value::Null, events: Vec::new() };
        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        browser.session = browser.call("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Page.enable", "Network.enable", "Log.enable"] {
            browser.call(domain, json!({}));
        }
        browser
    }

    /// Loads a page from a file, and proves that it asks for nothing else and causes no complaint.
    pub fn open(&mut self, html: &str) {
        let file = self.folder.path().join("page.html");
        std::fs::write(&file, html).unwrap();
        let url = format!("file://{}", file.display());
        self.events.clear();
        self.call("Page.navigate", json!({ "url": url }));
        while !self.events.iter().any(|it| it["method"] == "Page.loadEventFired") {
            let event = self.receive();
            self.events.push(event);
        }
        let of = |method: &'static str| self.events.iter().filter(move |it| it["method"] == method);
        let requests: Vec<_> =
            of("Network.requestWillBeSent").map(|it| &it["params"]["request"]["url"]).collect();
        assert_eq!(requests, [&json!(url)]);
        assert_eq!(of("Log.entryAdded").next(), None);
    }

    pub fn show(&mut self, width: u32, height: u32, theme: &str) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
        let features = json!([{ "name": "prefers-color-scheme", "value": theme }]);
        self.call("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut reply = self
            .call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    /// What the window shows, as a PNG in base64.
    pub fn screenshot(&mut self) -> String {
        self.call("Page.captureScreenshot", json!({}))["data"].as_str().unwrap().to_owned()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut command = json!({ "id": 1, "method": method, "params": parameters });
        if self.session.is_string() {
            command["sessionId"] = self.session.clone();
        }
        // If Chromium has ended, `receive` says why.
        let _ = write!(self.process.stdin.as_ref().unwrap(), "{command}\0");
        loop {
            let mut message = self.receive();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        let log = || std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        assert_eq!(message.pop(), Some(0), "Chromium ended:\n{}", log());
        serde_json::from_slice(&message).unwrap()
    }
}

impl Drop for Browser {
    /// Waiting closes the pipe first.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
