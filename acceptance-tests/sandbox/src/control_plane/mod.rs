//! The real programs: etcd, kube-apiserver, kube-controller-manager and kube-scheduler.

mod process;

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use self::process::{Folder, Process};
use crate::fleet::COMMONS_LABEL;
use crate::object::Object;
use crate::testing::TIMEOUT;
use crate::tls::Authority;
use crate::{Api, Connection, User, has_real_schedulers, tool};

pub(crate) const KUBECONFIG: &str = "kubeconfig";
const SCHEDULER_NAMES: [&str; 3] = ["default-scheduler", "runai-scheduler", "hami-scheduler"];
/// kube-scheduler answers to these too, unless the real ones run.
const STAND_IN_NAMES: [&str; 2] = ["volcano", "kai-scheduler"];

pub(crate) struct ControlPlane {
    pub(crate) connection: Connection,
    pub(crate) api: Api,
    // Fields are dropped in order, so the programs end before their folder goes.
    processes: Mutex<Vec<Process>>,
    folder: Folder,
}

impl ControlPlane {
    /// Starts etcd and the API server. The first of `users` is the administrator.
    pub(crate) fn start(authority: &Authority, users: &[User]) -> Result<Self> {
        let mut tries = 1;
        loop {
            match Self::start_once(authority, users) {
                // Another process can take a free port before ours binds it.
                Err(error) if tries < 3 && error.to_string().contains("address already in use") => {
                    tries += 1
                }
                outcome => return outcome,
            }
        }
    }

    fn start_once(authority: &Authority, users: &[User]) -> Result<Self> {
        let [etcd_port, peer_port, api_port] = free_ports()?;
        let host = format!("https://127.0.0.1:{api_port}");
        let connection = Connection { host, ca: authority.pem(), token: users[0].token.clone() };
        let plane = Self {
            api: Api::new(&connection),
            connection,
            processes: Mutex::default(),
            folder: Folder::new()?,
        };
        plane.write_credentials(authority, users)?;

        let (etcd, peer) =
            (format!("http://127.0.0.1:{etcd_port}"), format!("http://127.0.0.1:{peer_port}"));
        plane.run(
            "etcd",
            &[
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                &format!("--listen-client-urls={etcd}"),
                &format!("--advertise-client-urls={etcd}"),
                &format!("--listen-peer-urls={peer}"),
                &format!("--initial-advertise-peer-urls={peer}"),
                &format!("--initial-cluster=default={peer}"),
            ],
        )?;
        plane.wait_until("etcd listens", |_| {
            TcpStream::connect((Ipv4Addr::LOCALHOST, etcd_port)).is_ok()
        })?;

        plane.run(
            "kube-apiserver",
            &[
                &format!("--etcd-servers={etcd}"),
                &format!("--secure-port={api_port}"),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--tls-cert-file=server.crt",
                "--tls-private-key-file=server.key",
                "--client-ca-file=ca.crt",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=service-accounts.pub",
                "--service-account-signing-key-file=service-accounts.key",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--allow-privileged=true",
                "--enable-priority-and-fairness=false",
                // It taints a new node as not ready, and no node controller runs to lift that.
                "--disable-admission-plugins=TaintNodesByCondition",
            ],
        )?;
        plane.wait_until("the API server is ready", |api| {
            found(api, "/readyz").is_some()
                && found(api, "/api/v1/namespaces/kube-system").is_some()
        })?;
        Ok(plane)
    }

    /// Starts the controller manager and the scheduler.
    pub(crate) fn start_controllers(&self) -> Result<()> {
        self.run(
            "kube-controller-manager",
            &[
                &format!("--kubeconfig={KUBECONFIG}"),
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=1000",
                "--kube-api-burst=2000",
                "--concurrent-namespace-syncs=50",
                "--root-ca-file=ca.crt",
                "--flex-volume-plugin-dir=volume-plugins",
                // Nodes send no heartbeats, and pods have neither addresses nor metrics.
                "--controllers=*,-node-lifecycle-controller,-ttl-controller,-endpoints-controller,\
                 -endpointslice-controller,-endpointslice-mirroring-controller,\
                 -horizontal-pod-autoscaler-controller",
            ],
        )?;
        fs::write(self.dir().join("scheduler.json"), scheduler_config().to_string())?;
        self.run("kube-scheduler", &["--config=scheduler.json", "--secure-port=0"])?;
        self.wait_until("the controllers work", |api| {
            let admin_role = found(api, "/apis/rbac.authorization.k8s.io/v1/clusterroles/admin")
                .unwrap_or_default();
            let account = found(api, "/api/v1/namespaces/default/serviceaccounts/default");
            account.is_some() && !admin_role.items("/rules").is_empty()
        })
    }

    pub(crate) fn dir(&self) -> &Path {
        self.folder.path()
    }

    fn write_credentials(&self, authority: &Authority, users: &[User]) -> Result<()> {
        let (server, signer) = (authority.server()?, rcgen::KeyPair::generate()?);
        let tokens = users
            .iter()
            .map(|User { name, group, token }| format!("{token},{name},{name},{group}\n"));
        for (file, text) in [
            ("ca.crt", authority.pem()),
            ("server.crt", server.certificate),
            ("server.key", server.key),
            ("service-accounts.pub", signer.public_key_pem()),
            ("service-accounts.key", signer.serialize_pem()),
            ("tokens.csv", tokens.collect()),
            (KUBECONFIG, self.connection.kubeconfig()),
        ] {
            fs::write(self.dir().join(file), text)?;
        }
        Ok(())
    }

    fn run(&self, name: &str, args: &[&str]) -> Result<()> {
        self.run_program(name, &tool("cluster", name)?, args)
    }

    pub(crate) fn run_program(&self, name: &str, program: &Path, args: &[&str]) -> Result<()> {
        self.processes.lock().unwrap().push(Process::start(name, program, self.dir(), args)?);
        Ok(())
    }

    pub(crate) fn wait_until(&self, what: &str, done: impl Fn(&Api) -> bool) -> Result<()> {
        let start = Instant::now();
        while !done(&self.api) {
            let mut processes = self.processes.lock().unwrap();
            processes.iter_mut().try_for_each(Process::ensure_running)?;
            if start.elapsed() > TIMEOUT {
                let logs: Vec<_> = processes.iter().map(Process::last_words).collect();
                bail!("gave up waiting until {what}\n{}", logs.join("\n"));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

fn found(api: &Api, path: &str) -> Option<Value> {
    api.try_request("GET", path, Value::Null).ok()?.success().ok()
}

pub(crate) fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let (mut ports, mut held) = ([0; N], Vec::new());
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

/// The stock scheduler under each vendor's name. It puts a pod on the commons whenever it may.
fn scheduler_config() -> Value {
    let commons = json!({ "matchExpressions": [{ "key": COMMONS_LABEL, "operator": "Exists" }] });
    let preference = json!({ "preferredDuringSchedulingIgnoredDuringExecution": [{ "weight": 1, "preference": commons }] });
    let stand_ins = STAND_IN_NAMES.iter().filter(|_| !has_real_schedulers());
    let profiles = SCHEDULER_NAMES.iter().chain(stand_ins).map(|name| {
        json!({
            "schedulerName": name,
            "plugins": { "score": { "enabled": [{ "name": "NodeAffinity", "weight": 100 }] } },
            "pluginConfig": [{ "name": "NodeAffinity", "args": { "addedAffinity": preference } }],
        })
    });
    json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": { "kubeconfig": KUBECONFIG, "qps": 1000, "burst": 2000 },
        "leaderElection": { "leaderElect": false },
        "percentageOfNodesToScore": 100,
        "profiles": Value::from_iter(profiles),
    })
}
