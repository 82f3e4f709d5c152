//! The model: what a user has declared, and the edits that a user makes.

use std::collections::BTreeMap;

use fastrand::Rng;

pub type Entries = BTreeMap<String, String>;

/// The project that borrows its namespace. The other one makes its own.
pub const BORROWED: usize = 1;

pub const NODES: usize = 3;

/// The prefix of every label in the model. The key `a` under it is one that a borrowed namespace has already.
pub const LABEL: &str = "soak.test/";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub cluster: Option<Entries>,
    pub projects: [Option<Project>; 2],
    /// Each is of the project at its index.
    pub quotas: [Option<Quota>; 2],
    pub functions: [Option<Function>; 2],
    pub groups: [Option<Group>; 2],
    /// The group of each node.
    pub membership: [Option<usize>; NODES],
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub labels: Entries,
    pub editor: Option<String>,
    pub viewer: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub labels: Entries,
    pub gpus: u32,
    pub caps_namespace: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    pub is_exclusive: bool,
    pub node_labels: Entries,
    pub env: Entries,
    pub secrets: Entries,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub labels: Entries,
    pub image: String,
    pub env: Entries,
    /// `None` leaves the count to an autoscaler.
    pub replicas: Option<u32>,
    pub port: Option<u16>,
    pub has_budget: bool,
    pub uses_quota: bool,
    pub group: Option<usize>,
}

impl Config {
    /// Most of the resources, with most of their options.
    pub fn random(rng: &mut Rng) -> Self {
        let mut config = Self::default();
        (0..40).for_each(|_| config.edit(rng, false));
        config
    }

    /// Changes one thing. Without `may_remove`, every resource stays.
    pub fn edit(&mut self, rng: &mut Rng, may_remove: bool) {
        let before = self.clone();
        while *self == before || (!may_remove && !self.has_all_of(&before)) {
            *self = before.clone();
            self.mutate(rng);
            self.drop_orphans();
        }
    }

    pub fn project_indexes(&self) -> impl Iterator<Item = usize> {
        present(&self.projects).map(|(index, _)| index)
    }

    pub fn members(&self, group: usize) -> impl Iterator<Item = usize> {
        (0..NODES).filter(move |node| self.membership[*node] == Some(group))
    }

    fn has_all_of(&self, other: &Self) -> bool {
        self.presence().iter().zip(other.presence()).all(|(ours, theirs)| *ours || !theirs)
    }

    fn presence(&self) -> Vec<bool> {
        let pairs = (0..2).flat_map(|index| {
            [
                self.projects[index].is_some(),
                self.quotas[index].is_some(),
                self.functions[index].is_some(),
                self.groups[index].is_some(),
            ]
        });
        pairs.chain([self.cluster.is_some()]).collect()
    }

    fn mutate(&mut self, rng: &mut Rng) {
        let index = rng.usize(..2);
        match rng.u8(..14) {
            0 => vary(&mut self.cluster, rng, Entries::new(), |it, rng| toggle(it, LABEL, rng)),
            1..=3 => vary(&mut self.projects[index], rng, Project::default(), Project::mutate),
            4..=5 => vary(&mut self.quotas[index], rng, Quota::new(), Quota::mutate),
            6..=9 => vary(&mut self.functions[index], rng, Function::new(), Function::mutate),
            10..=11 => vary(&mut self.groups[index], rng, Group::default(), Group::mutate),
            _ => {
                let group = rng.choice([None, Some(0), Some(1)]).unwrap();
                self.membership[rng.usize(..NODES)] = group;
                group.into_iter().for_each(|group| _ = self.groups[group].get_or_insert_default());
            }
        }
    }

    /// Removes what would refer to nothing.
    fn drop_orphans(&mut self) {
        let has_project = self.project_indexes().next().is_some();
        for index in 0..2 {
            if !has_project || self.members(index).next().is_none() {
                self.groups[index] = None;
            }
            if self.projects[index].is_none() {
                (self.quotas[index], self.functions[index]) = (None, None);
            }
        }
        let exists = |group: &usize| self.groups[*group].is_some();
        self.membership = self.membership.map(|group| group.filter(exists));
        for (function, quota) in self.functions.iter_mut().zip(&self.quotas) {
            let Some(function) = function else { continue };
            function.uses_quota &= quota.is_some();
            function.group = function.group.filter(exists);
        }
    }
}

impl Project {
    fn mutate(&mut self, rng: &mut Rng) {
        let member = rng.choice([None, Some("ada"), Some("grace")]).unwrap().map(str::to_owned);
        match rng.u8(..4) {
            0 => self.editor = member,
            1 => self.viewer = member,
            _ => toggle(&mut self.labels, LABEL, rng),
        }
    }
}

impl Quota {
    fn new() -> Self {
        Self { labels: Entries::new(), gpus: 8, caps_namespace: false }
    }

    fn mutate(&mut self, rng: &mut Rng) {
        match rng.u8(..3) {
            0 => self.gpus = rng.u32(8..=16),
            1 => self.caps_namespace ^= true,
            _ => toggle(&mut self.labels, LABEL, rng),
        }
    }
}

impl Group {
    fn mutate(&mut self, rng: &mut Rng) {
        match rng.u8(..4) {
            0 => self.is_exclusive ^= true,
            1 => toggle(&mut self.node_labels, LABEL, rng),
            2 => toggle(&mut self.env, "GROUP_", rng),
            _ => toggle(&mut self.secrets, "SECRET_", rng),
        }
    }
}

impl Function {
    fn new() -> Self {
        Self {
            labels: Entries::new(),
            image: "example.com/serve:0".to_owned(),
            env: Entries::new(),
            replicas: Some(1),
            port: Some(8000),
            has_budget: false,
            uses_quota: true,
            group: Some(0),
        }
    }

    fn mutate(&mut self, rng: &mut Rng) {
        match rng.u8(..8) {
            0 => self.image = format!("example.com/serve:{}", rng.u8(..4)),
            1 => toggle(&mut self.env, "OWN_", rng),
            2 => self.replicas = rng.choice([None, None, Some(0), Some(1), Some(2)]).unwrap(),
            3 => self.port = rng.choice([None, Some(8000), Some(9000)]).unwrap(),
            4 => self.has_budget ^= true,
            5 => self.uses_quota ^= true,
            6 => self.group = rng.choice([None, Some(0), Some(1)]).unwrap(),
            _ => toggle(&mut self.labels, LABEL, rng),
        }
    }
}

pub fn present<T>(slots: &[Option<T>]) -> impl Iterator<Item = (usize, &T)> {
    slots.iter().enumerate().filter_map(|(index, slot)| Some((index, slot.as_ref()?)))
}

/// Adds, changes or removes a resource.
fn vary<T>(slot: &mut Option<T>, rng: &mut Rng, new: T, mutate: impl Fn(&mut T, &mut Rng)) {
    if slot.is_some() && rng.u8(..5) == 0 {
        *slot = None;
    } else {
        mutate(slot.get_or_insert(new), rng);
    }
}

/// Adds, changes or removes an entry.
fn toggle(entries: &mut Entries, prefix: &str, rng: &mut Rng) {
    let key = format!("{prefix}{}", rng.char('a'..='b'));
    if entries.remove(&key).is_none() || rng.bool() {
        entries.insert(key, format!("value-{}", rng.u8(..)));
    }
}
