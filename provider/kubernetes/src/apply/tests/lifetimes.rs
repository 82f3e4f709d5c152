//! Revisions, kept claims and a main object that is made anew, on a resource that has just those.

use gpufleet_plugin::{Attributes, Context, Problem, Resource, Result};
use gpufleet_sandbox::{Answer, Proxy, Sandbox, unique};
use serde_json::{Value, json};

use crate::apply::manifest::CLAIM;
use crate::apply::{self, Common, Composite, Live, Manifest};
use crate::client::{Api, Key, Kind, Kubernetes};
use crate::testing::{Instance, settings};

#[derive(Clone, Attributes)]
struct App {
    /// Of its Deployment.
    name: String,
    /// Selects its pods, and so cannot change.
    #[attribute(default = "a")]
    track: String,
    /// Names its ConfigMap.
    #[attribute(default = "one")]
    content: String,
    /// The name of its kept claim.
    claim: Option<String>,
    /// The `content` that old pods still use.
    in_use: Option<String>,
    /// Whether it fails to settle.
    #[attribute(default = false)]
    fails: bool,
    #[attribute(flatten)]
    common: Common,
}

fn key(kind: Kind, name: &str) -> Key {
    kind.within("default", name)
}

fn files(name: &str, content: &str) -> Key {
    key(Kind::CONFIG_MAP, &format!("{name}-{content}"))
}

impl Composite for App {
    type Facts = bool;
    const RECREATES_MAIN: bool = true;

    fn common(&self) -> &Common {
        &self.common
    }

    fn common_mut(&mut self) -> &mut Common {
        &mut self.common
    }

    fn import_id(&self, _: &bool) -> String {
        self.name.clone()
    }

    fn main_key(&self, _: Api<'_>) -> Result<Key> {
        Ok(key(Kind::DEPLOYMENT, &self.name))
    }

    fn looks_created_by_us(_: &Value) -> bool {
        true
    }

    async fn facts(&self, _: Option<&bool>, _: Api<'_>) -> Result<bool> {
        Ok(true)
    }

    fn manifests(&self, _: &bool) -> Result<Vec<Manifest>> {
        let (name, files) = (&self.name, files(&self.name, &self.content));
        let labels = json!({ "app": name, "track": self.track });
        let pod = json!({
            "containers": [{ "name": "main", "image": "main" }],
            "volumes": [{ "name": "files", "configMap": { "name": files.name } }],
        });
        let deployment = json!({ "spec": {
            "replicas": 0,
            "minReadySeconds": 1,
            "selector": { "matchLabels": labels },
            "template": { "metadata": { "labels": labels }, "spec": pod },
        } });
        let service = json!({ "spec": { "selector": labels, "ports": [{ "port": 80 }] } });
        let size = json!({ "requests": { "storage": "1Gi" } });
        let claim = json!({ "spec": { "accessModes": ["ReadWriteOnce"], "resources": size } });
        let claim = self.claim.iter().map(|name| Manifest::new(key(CLAIM, name), claim.clone()));
        let always = [
            Manifest::new(key(Kind::DEPLOYMENT, name), deployment)
                .alternating(&["spec", "minReadySeconds"], [json!(1), json!(9)]),
            Manifest::new(key(Kind::SERVICE, name), service),
            Manifest::new(files, json!({ "data": { "file": "private text" } })).revision(),
        ];
        Ok(always.into_iter().chain(claim.map(Manifest::kept)).collect())
    }

    fn observe(self, _: &bool, _: &Live) -> Self {
        self
    }

    async fn settle(&self, _: &bool, _: &mut Live, _: Api<'_>) -> Result<()> {
        if self.fails { Err(Problem::invalid("It fails.")) } else { Ok(()) }
    }

    async fn is_in_use(&self, key: &Key, _: &Live, _: Api<'_>) -> Result<bool> {
        Ok(self.in_use.as_ref().is_some_and(|content| files(&self.name, content) == *key))
    }

    fn must_recreate(_: &Self::Facts, manifest: &Manifest, live: &Value) -> bool {
        manifest.key.kind == Kind::DEPLOYMENT
            && manifest.body["spec"]["selector"] != live["spec"]["selector"]
    }
}

impl Resource for App {
    const TYPE_NAME: &'static str = "app";
    const IDENTITY: &'static [&'static str] = &["name"];
    type Service = Kubernetes;

    async fn create(self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        apply::create(self, cluster.api(cx)).await
    }

    async fn read(self, cluster: &Kubernetes, cx: &Context) -> Result<Option<Self>> {
        apply::read(self, cluster.api(cx)).await
    }

    async fn update(self, prior: Self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        apply::update(self, prior, cluster.api(cx)).await
    }

    async fn delete(self, cluster: &Kubernetes, cx: &Context) -> Result<()> {
        apply::delete(&self, cluster.api(cx), async { Ok(()) }).await
    }

    async fn import(_: &str, _: &Kubernetes, _: &Context) -> Result<Self> {
        Err(Problem::invalid("It has no import."))
    }
}

fn create(config: &Value) -> (Instance<App>, Proxy) {
    let proxy = Sandbox::shared().proxy();
    (Instance::create(settings(proxy.connection(), "native"), config).unwrap(), proxy)
}

/// Lets this many writes through, and refuses the rest.
fn stop_after(proxy: &Proxy, writes: usize) {
    let count = std::sync::atomic::AtomicUsize::new(0);
    proxy.intercept(move |request| {
        if request.is_write() && count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= writes
        {
            return Answer::failure(400, "BadRequest", "the run ends here");
        }
        Answer::Forward
    });
}

#[test]
fn a_revision_comes_before_its_template_and_stays_while_it_may_be_needed() {
    let (sandbox, name) = (Sandbox::shared(), unique("app"));
    let exists = |content| sandbox.exists(&files(&name, content).path());
    let (mut app, proxy) = create(&json!({ "name": name }));
    assert!(!app.private.to_string().contains("private text"));

    // The run dies between the revision and the Deployment, and the configuration moves on.
    let before = app.private.clone();
    stop_after(&proxy, 2);
    app.update(&json!({ "name": name, "content": "lost" })).unwrap_err();
    proxy.stop_intercepting();
    assert!(exists("lost"));
    assert!(
        !sandbox.get(&key(Kind::DEPLOYMENT, &name).path())["spec"].to_string().contains("lost")
    );
    app.private = before;
    assert_eq!(app.refresh().unwrap().len(), 1);

    app.update(&json!({ "name": name, "content": "two", "fails": true })).unwrap_err();
    assert_eq!(["one", "lost", "two"].map(exists), [true; 3]);
    app.update(&json!({ "name": name, "content": "two", "in_use": "one" })).unwrap();
    assert_eq!(["one", "lost", "two"].map(exists), [true, false, true]);
    sandbox
        .patch(&key(Kind::DEPLOYMENT, &name).path(), json!({ "spec": { "minReadySeconds": 9 } }));
    assert_eq!(app.refresh().unwrap(), []);

    sandbox.patch(&files(&name, "two").path(), json!({ "data": { "file": "edited" } }));
    let drift = app.refresh().unwrap();
    assert_eq!((drift[0].field.as_deref(), &*drift[0].change), (Some("data.file"), "was changed"));
    app.delete();
    assert_eq!(["one", "two"].map(exists), [false; 2]);
}

#[test]
fn a_kept_claim_outlives_its_resource_and_passes_to_a_successor() {
    let (sandbox, name, claim) = (Sandbox::shared(), unique("app"), unique("cache"));
    let (first, _proxy) = create(&json!({ "name": name, "claim": claim }));
    let path = key(CLAIM, &claim).path();
    let made = sandbox.get(&path);
    assert_eq!(made["metadata"]["ownerReferences"], Value::Null);

    let other = json!({ "name": unique("other"), "claim": claim });
    let refusal = Instance::<App>::create(first.settings.clone(), &other).err().unwrap();
    assert!(refusal.to_string().contains(&format!("Deployment default/{name} uses it")));

    first.delete();
    let (mut second, _proxy) = create(&other);
    assert_eq!(second.refresh().unwrap(), []);
    second.update(&json!({ "name": other["name"] })).unwrap();
    assert_eq!(second.refresh().unwrap(), []);
    second.delete();
    let left = &sandbox.get(&path)["metadata"];
    assert_eq!(
        (&left["uid"], &left["deletionTimestamp"]),
        (&made["metadata"]["uid"], &Value::Null)
    );
}

#[test]
fn children_outlive_a_main_object_that_is_made_anew_wherever_the_run_is_killed() {
    let (sandbox, name) = (Sandbox::shared(), unique("app"));
    let (deployment, service) =
        (key(Kind::DEPLOYMENT, &name).path(), key(Kind::SERVICE, &name).path());
    let (mut app, proxy) = create(&json!({ "name": name }));
    let uid = sandbox.get(&service)["metadata"]["uid"].take();

    for (round, loses_private_state) in (0..).flat_map(|round| [(round, false), (round, true)]) {
        let track = format!("{round}-{loses_private_state}");
        let (config, before) = (json!({ "name": name, "track": track }), app.private.clone());
        stop_after(&proxy, round);
        if app.update(&config).is_ok() {
            assert!(round > 5, "{round} writes cannot have made it anew");
            break;
        }
        proxy.stop_intercepting();
        app.private = if loses_private_state { Value::Null } else { before };
        assert!(app.refresh().is_some(), "{track}: it left the state");
        app.update(&config).unwrap();
        assert_eq!(app.refresh().unwrap(), [], "{track}");

        let (main, child) = (sandbox.get(&deployment), sandbox.get(&service));
        assert_eq!(main["spec"]["selector"]["matchLabels"]["track"], track);
        assert_eq!(child["metadata"]["uid"], uid, "{track}");
        assert_eq!(child["metadata"]["ownerReferences"][0]["uid"], main["metadata"]["uid"]);
    }
}
