//! What a site should hold for a configuration, as the manual describes it, in the form of `inventory::summary`.

use std::collections::BTreeSet;

use gpufleet_sandbox::RESOURCE_FLAVORS;
use serde_json::{Value, json};

use crate::config::{BORROWED, Config, Entries, Function, Group, LABEL, NODES, Quota, present};
use crate::inventory::{
    AUTOSCALERS, BUDGETS, LOCAL_QUEUES, Objects, POLICIES, POLICY_BINDINGS, ROLE_BINDINGS, ROLES,
};
use crate::site::{Site, THEIR_TAINT, THEIR_VALUE, namespaced};

/// Stands for a replica count that is an autoscaler's to choose.
pub const SCALED: &str = "any but zero";

const NO_LABELS: &Entries = &Entries::new();

pub fn of(config: &Config, site: &Site) -> Objects {
    let mut expected = Expected { config, site, objects: Objects::new() };
    expected.system();
    (0..2).for_each(|index| expected.project(index));
    (0..NODES).for_each(|index| expected.node(index));
    present(&config.quotas).for_each(|(index, it)| expected.quota(index, it));
    present(&config.groups).for_each(|(index, it)| expected.group(index, it));
    present(&config.functions).for_each(|(index, it)| expected.function(index, it));
    expected.objects
}

struct Expected<'a> {
    config: &'a Config,
    site: &'a Site,
    objects: Objects,
}

impl Expected<'_> {
    fn add(&mut self, path: String, labels: &Entries, content: Value) {
        self.objects.insert(path, json!({ "labels": labels, "content": content }));
    }

    fn system(&mut self) {
        let system = self.site.system_namespace();
        self.add(format!("/api/v1/namespaces/{system}"), NO_LABELS, json!({ "is_marked": false }));
        if let Some(labels) = &self.config.cluster {
            self.add(
                namespaced("api/v1/configmaps", &system, "gpufleet-cluster"),
                labels,
                json!({ "is_edited": false }),
            );
        }
    }

    fn project(&mut self, index: usize) {
        let (site, project) = (self.site, self.config.projects[index].as_ref());
        let mut labels = project.map(|project| project.labels.clone()).unwrap_or_default();
        if index == BORROWED {
            labels.entry(format!("{LABEL}a")).or_insert_with(|| THEIR_VALUE.to_owned());
            let theirs = site.path_in(index, "api/v1/configmaps", THEIR_VALUE);
            self.add(theirs, NO_LABELS, json!({ "key": THEIR_VALUE }));
        }
        if index == BORROWED || project.is_some() {
            self.add(
                site.namespace_path(index),
                &labels,
                json!({ "is_marked": project.is_some() }),
            );
        }
        let Some(project) = project else { return };
        for (name, member) in
            [("gpufleet-editors", &project.editor), ("gpufleet-viewers", &project.viewer)]
        {
            if let Some(member) = member {
                self.add(
                    site.path_in(index, ROLE_BINDINGS, name),
                    &project.labels,
                    json!([member]),
                );
            }
        }
    }

    fn node(&mut self, index: usize) {
        let member_of = self.config.membership[index];
        let group = member_of.and_then(|group| self.config.groups[group].as_ref());
        let name = member_of.map(|group| self.site.name("group", group));
        let mut taints = json!({ THEIR_TAINT: THEIR_VALUE });
        if group.is_some_and(|group| group.is_exclusive) {
            taints["gpufleet/node-group"] = json!(name);
        }
        let content = json!({ "is_marked": group.is_some(), "group": name, "taints": taints });
        self.add(
            self.site.node_path(index),
            group.map_or(NO_LABELS, |it| &it.node_labels),
            content,
        );
    }

    fn quota(&mut self, index: usize, quota: &Quota) {
        let (site, gpus) = (self.site, json!(quota.gpus.to_string()));
        let name = site.name("quota", index);
        self.add(site.quota_path(index), &quota.labels, gpus.clone());
        if quota.caps_namespace {
            self.add(site.path_in(index, "api/v1/resourcequotas", &name), &quota.labels, gpus);
        }
        if site.scheduler == "kueue" {
            self.add(site.path_in(index, LOCAL_QUEUES, &name), &quota.labels, json!(null));
        }
    }

    fn group(&mut self, index: usize, group: &Group) {
        let (site, system) = (self.site, self.site.system_namespace());
        let name = format!("gpufleet-node-group-{}", site.name("group", index));
        self.add(
            namespaced("api/v1/configmaps", &system, &name),
            NO_LABELS,
            json!({ "is_edited": false }),
        );
        for project in self.config.project_indexes() {
            for (collection, data) in
                [("api/v1/configmaps", &group.env), ("api/v1/secrets", &group.secrets)]
            {
                if !data.is_empty() {
                    self.add(site.path_in(project, collection, &name), NO_LABELS, json!(data));
                }
            }
        }
        let projects = present(&self.config.projects);
        let readers: BTreeSet<_> =
            projects.flat_map(|(_, it)| it.editor.iter().chain(&it.viewer)).collect();
        if !readers.is_empty() {
            self.add(namespaced(ROLES, &system, &name), NO_LABELS, json!(null));
            self.add(namespaced(ROLE_BINDINGS, &system, &name), NO_LABELS, json!(readers));
        }
        if group.is_exclusive {
            self.add(format!("{POLICIES}/{name}"), NO_LABELS, json!(null));
            self.add(format!("{POLICY_BINDINGS}/{name}"), NO_LABELS, json!(["Deny"]));
        }
        if site.scheduler == "kueue" {
            self.add(
                format!("{RESOURCE_FLAVORS}/{}", site.name("group", index)),
                NO_LABELS,
                json!(null),
            );
        }
    }

    fn function(&mut self, index: usize, function: &Function) {
        let (site, name) = (self.site, self.site.name("function", index));
        let mut env = function.env.clone();
        let group = function.group.and_then(|group| self.config.groups[group].as_ref());
        env.extend(group.into_iter().flat_map(|group| group.env.clone()));
        let deployment = json!({
            "image": function.image,
            "env": env,
            "replicas": function.replicas.map_or(json!(SCALED), Value::from),
            "group": function.group.map(|group| site.name("group", group)),
            "is_queued": function.uses_quota && site.scheduler != "native",
        });
        self.add(site.deployment_path(index), &function.labels, deployment);
        let service = |port| json!({ "ports": [port], "selector": { "gpufleet/function": name } });
        let companions = [
            ("api/v1/services", function.port.map(service)),
            (AUTOSCALERS, function.replicas.is_none().then_some(json!(2))),
            (BUDGETS, function.has_budget.then_some(json!(1))),
        ];
        for (collection, content) in companions {
            if let Some(content) = content {
                self.add(site.path_in(index, collection, &name), &function.labels, content);
            }
        }
    }
}
