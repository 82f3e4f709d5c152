use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use anyhow::Result;
use serde_json::json;

use crate::control_plane::{ControlPlane, KUBECONFIG};
use crate::real::{self, Release};
use crate::stand_ins::{StandIns, kubelet};
use crate::tls::Authority;
use crate::{
    Api, Connection, Identity, Proxy, Scheduler, User, VOLCANO_CONFIG, VOLCANO_CONFIG_KEY, crds,
    has_real_schedulers, leader_worker_set, tool,
};

const SPARE_USERS: u32 = 200;

/// A running cluster. It dereferences to the administrator's [`Api`], and stops when it is dropped
/// or this process ends in any way.
pub struct Sandbox {
    stand_ins: StandIns,
    plane: ControlPlane,
    authority: Authority,
    spare_users: Mutex<Vec<User>>,
}

impl Sandbox {
    /// The sandbox that the tests of this process share, started on first use. It has Volcano, KAI
    /// and Kueue, and the [commons](Self::add_commons). Name what you put in it with [`unique`](crate::unique).
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Result<Sandbox>> = LazyLock::new(|| {
            Sandbox::try_start(&[Scheduler::Volcano, Scheduler::Kai, Scheduler::Kueue])
                .inspect(Sandbox::add_commons)
        });
        SHARED.as_ref().unwrap_or_else(|error| panic!("the sandbox did not start: {error:#}"))
    }

    /// A private sandbox with no nodes. It takes seconds of CPU time, so prefer the shared one.
    pub fn start(schedulers: &[Scheduler]) -> Self {
        Self::try_start(schedulers)
            .unwrap_or_else(|error| panic!("the sandbox did not start: {error:#}"))
    }

    /// A private sandbox that also has LeaderWorkerSet.
    pub fn with_leader_worker_set(schedulers: &[Scheduler]) -> Self {
        Self::try_start_with_leader_worker_set(schedulers)
            .unwrap_or_else(|error| panic!("the sandbox did not start: {error:#}"))
    }

    pub fn try_start(schedulers: &[Scheduler]) -> Result<Self> {
        Self::launch(schedulers, false)
    }

    pub fn try_start_with_leader_worker_set(schedulers: &[Scheduler]) -> Result<Self> {
        Self::launch(schedulers, true)
    }

    fn launch(schedulers: &[Scheduler], has_leader_worker_set: bool) -> Result<Self> {
        Release::ensure_present(schedulers.iter().filter_map(|it| it.release()))?;
        let authority = Authority::new()?;
        let mut users = vec![User::new("admin".into(), "system:masters".into())];
        users.extend(
            (1..=SPARE_USERS).map(|n| User::new(format!("user-{n:03}"), format!("team-{n:03}"))),
        );

        let plane = ControlPlane::start(&authority, &users)?;
        let stand_ins = StandIns::start(&plane.api, &authority)?;
        stand_ins.add_controller(&[kubelet::PODS], kubelet::reconcile);
        // Installed first, since the controller manager looks for new kinds only twice a minute.
        if has_leader_worker_set {
            leader_worker_set::install(
                &plane,
                &stand_ins,
                schedulers.contains(&Scheduler::Volcano),
            )?;
        }
        schedulers.iter().try_for_each(|scheduler| scheduler.install(&plane, &stand_ins))?;
        plane.start_controllers()?;
        Ok(Self { stand_ins, plane, authority, spare_users: Mutex::new(users.split_off(1)) })
    }

    /// Installs one more scheduler: its CRDs, default objects, controllers and webhooks.
    pub fn install(&self, scheduler: Scheduler) {
        scheduler
            .install(&self.plane, &self.stand_ins)
            .unwrap_or_else(|error| panic!("cannot install {scheduler:?}: {error:#}"));
    }

    /// Changes Volcano's actions and plugins: in its ConfigMap, and for the real scheduler if that runs.
    pub fn configure_volcano(&self, text: &str) {
        self.patch(VOLCANO_CONFIG, json!({ "data": { VOLCANO_CONFIG_KEY: text } }));
        if has_real_schedulers() {
            std::fs::write(self.dir().join(real::volcano::CONFIG), text).unwrap();
        }
    }

    /// Has Volcano read a namespace's default queue, which as shipped it does not.
    pub fn enable_volcano_namespace_queues(&self) {
        real::volcano::enable_namespace_queues(self);
    }

    /// Installs the CRD `PLURAL.GROUP` from YAML or JSON, and waits until it is served.
    pub fn install_crd(&self, name: &str, text: &str) {
        crds::install(self, name, text).unwrap_or_else(|error| panic!("{error:#}"));
    }

    /// Adds a mutating webhook for all Deployments, and waits until it is in force. `name` needs three segments.
    pub fn mutate_deployments(&self, name: &'static str, edit: fn(&mut serde_json::Value)) {
        let added = self.stand_ins.admission.edit_deployments(name, edit);
        added.unwrap_or_else(|error| panic!("{error:#}"));
    }

    /// The administrator's connection.
    pub fn connection(&self) -> &Connection {
        &self.plane.connection
    }

    /// Short for [`Connection::provider_block`]. With several schedulers, `settings` must name one.
    pub fn provider_block(&self, settings: &str) -> String {
        self.connection().provider_block(settings)
    }

    /// The folder with the kubeconfig and the programs' logs, which goes when the sandbox does.
    pub fn dir(&self) -> &Path {
        self.plane.dir()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.dir().join(KUBECONFIG)
    }

    /// A user with no rights, alone in a group, whom no other call returns.
    pub fn new_user(&self) -> User {
        self.spare_users.lock().unwrap().pop().expect("there is a spare user left")
    }

    /// The group `system:masters` makes an administrator.
    pub fn client_certificate(&self, user: &str, group: &str) -> Identity {
        self.authority.client(user, group).unwrap()
    }

    /// A new proxy in front of the API server.
    pub fn proxy(&self) -> Proxy {
        Proxy::start(self, self.connection(), &self.authority).unwrap()
    }

    /// Runs the real `kubectl` as the administrator, and returns what it printed.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        let mut kubectl = Command::new(tool("cluster", "kubectl").unwrap());
        kubectl
            .args(args)
            .env_clear()
            .env("HOME", self.dir())
            .env("KUBECONFIG", self.kubeconfig_path());
        let output = kubectl.output().unwrap();
        assert!(
            output.status.success(),
            "kubectl {}: {}",
            args.join(" "),
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Deref for Sandbox {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.plane.api
    }
}
