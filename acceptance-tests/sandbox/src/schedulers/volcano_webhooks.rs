//! The rules of Volcano 1.15's queue webhooks, with its default flags.

use std::collections::HashSet;
use std::iter::successors;
use std::sync::Mutex;

use serde_json::Value;

use super::volcano::{ROOT, VOLCANO_QUEUES};
use crate::object::Object;
use crate::quantity::{self, Amounts, ONE, format};
use crate::stand_ins::admission::{Action, Review, Verdict, Webhook, require};

const MAX_DEPTH: usize = 5;

pub(super) fn all() -> Vec<Webhook> {
    let parents = Mutex::default();
    vec![
        Webhook {
            name: "mutatequeue.volcano.sh",
            collection: VOLCANO_QUEUES,
            operations: &["CREATE"],
            action: Action::Mutate(fill_defaults),
        },
        Webhook {
            name: "validatequeue.volcano.sh",
            collection: VOLCANO_QUEUES,
            operations: &["CREATE", "UPDATE", "DELETE"],
            action: Action::Validate(
                400,
                Box::new(move |review| validate(review, &Tree::around(review, &parents))),
            ),
        },
    ]
}

fn fill_defaults(review: &Review) -> Value {
    let mut queue = review.new.clone();
    queue["spec"]["reclaimable"] = queue["spec"]["reclaimable"].as_bool().unwrap_or(true).into();
    queue
}

fn validate(&Review { new, old, .. }: &Review, tree: &Tree) -> Verdict {
    if new.is_null() {
        return tree.check_deletion(old.name());
    }
    check_amounts(new)?;
    let state = new.text("/status/state");
    require(
        matches!(state, "" | "Open" | "Closed"),
        "requestBody.spec.state",
        state,
        "queue state must be in [Open Closed]",
    )?;

    let moved = old.is_null() || old["spec"]["parent"] != new["spec"]["parent"];
    let resized =
        [capability, deserved, guarantee].iter().any(|amounts| amounts(old) != amounts(new));
    if new.name() == ROOT && !old.is_null() && resized {
        return Err(
            "root queue's resource attributes (capability, deserved, guarantee) cannot be modified"
                .into(),
        );
    }
    if moved {
        tree.check_parent(new)?;
    }
    if (moved || resized) && new.name() != ROOT {
        tree.check_capability(new)?;
        tree.check_sums(new)?;
    }
    Ok(())
}

fn capability(queue: &Value) -> Amounts {
    quantity::amounts(&queue["spec"]["capability"])
}

fn deserved(queue: &Value) -> Amounts {
    quantity::amounts(&queue["spec"]["deserved"])
}

fn guarantee(queue: &Value) -> Amounts {
    quantity::amounts(&queue["spec"]["guarantee"]["resource"])
}

/// `None` directly below the root.
fn parent_of(queue: &Value) -> Option<&str> {
    Some(queue.text("/spec/parent")).filter(|parent| !["", ROOT].contains(parent))
}

fn check_amounts(queue: &Value) -> Verdict {
    let (capability, deserved, guarantee) = (capability(queue), deserved(queue), guarantee(queue));
    for (field, amounts) in
        [("capability", &capability), ("deserved", &deserved), ("guarantee.resource", &guarantee)]
    {
        for (name, &amount) in amounts {
            let field = format!("requestBody.spec.{field}.{name}");
            require(amount >= 0, &field, &format(amount), "must be greater than or equal to 0")?;
            require(
                !name.contains('/') || amount % ONE == 0,
                &field,
                &format(amount),
                "must be an integer",
            )?;
        }
    }
    let compare = |name: &str, holds: bool, rule: &str, bound: i128| {
        let value = deserved.get(name).map(|amount| format(*amount));
        let shown = value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
        let rule = format!("deserved[{name}]{shown} must be {rule}[{name}]={}", format(bound));
        require(
            holds,
            &format!("requestBody.spec.deserved.{name}"),
            value.as_deref().unwrap_or("<nil>"),
            &rule,
        )
    };
    for (name, &least) in &guarantee {
        compare(
            name,
            deserved.get(name).is_some_and(|amount| *amount >= least),
            ">= guarantee",
            least,
        )?;
    }
    for (name, &most) in &capability {
        compare(
            name,
            deserved.get(name).is_none_or(|amount| *amount <= most),
            "<= capability",
            most,
        )?;
    }
    Ok(())
}

/// The stored queues. Volcano reads them from a cache that can lag; these are current, so that tests repeat.
struct Tree(Vec<Value>);

impl Tree {
    /// Lists the queues only for one that has a parent or was ever named as one, which keeps large flat clusters quick.
    fn around(review: &Review, parents: &Mutex<HashSet<String>>) -> Self {
        let queue = if review.new.is_null() { review.old } else { review.new };
        let in_hierarchy = {
            let mut parents = parents.lock().unwrap();
            parents.extend(parent_of(queue).map(str::to_owned));
            parent_of(queue).is_some() || parents.contains(queue.name())
        };
        Self(if in_hierarchy { review.api.list(VOLCANO_QUEUES) } else { Vec::new() })
    }

    fn parent(&self, queue: &Value) -> Option<&Value> {
        self.0.iter().find(|it| Some(it.name()) == parent_of(queue))
    }

    /// Nearest first. The bound ends a cycle.
    fn ancestors(&self, queue: &Value) -> impl Iterator<Item = &Value> {
        successors(self.parent(queue), |it| self.parent(it)).take(MAX_DEPTH)
    }

    fn children(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |it| parent_of(it) == Some(name))
    }

    fn check_deletion(&self, name: &str) -> Verdict {
        if [ROOT, "default"].contains(&name) {
            return Err(format!("`{name}` queue can not be deleted"));
        }
        match self.children(name).map(Object::name).collect::<Vec<_>>().as_slice() {
            [] => Ok(()),
            all => Err(format!(
                "queue {name} can not be deleted because it has {} child queues: {}",
                all.len(),
                all.join(", ")
            )),
        }
    }

    fn check_parent(&self, queue: &Value) -> Verdict {
        let (name, Some(parent_name)) = (queue.name(), parent_of(queue)) else { return Ok(()) };
        if parent_name == name {
            return Err(format!("queue {name} cannot use itself as parent"));
        }
        let parent = self.parent(queue).ok_or_else(|| {
            format!("failed to get parent queue {parent_name} of queue {name}: queue.scheduling.volcano.sh {parent_name:?} not found")
        })?;
        if self.ancestors(queue).count() == MAX_DEPTH {
            return Err(format!("queue {name} exceeds the maximum allowed depth of {MAX_DEPTH}"));
        }
        let pods =
            quantity::parse(&parent["status"]["allocated"]["pods"]).unwrap_or_default() / ONE;
        if pods > 0 && self.children(parent_name).next().is_none() {
            return Err(format!(
                "queue {parent_name} cannot be the parent queue of queue {name} because it has allocated Pods: {pods}"
            ));
        }
        Ok(())
    }

    /// A capability of zero bounds nothing.
    fn check_capability(&self, queue: &Value) -> Verdict {
        for (resource, amount) in capability(queue) {
            let cap =
                |other: &Value| capability(other).get(&resource).copied().filter(|cap| *cap > 0);
            let subject =
                format!("queue {} capability[{resource}]={}", queue.name(), format(amount));
            if let Some(above) = self.ancestors(queue).find_map(cap).filter(|above| amount > *above)
            {
                return Err(format!(
                    "{subject} exceeds its ancestor's capability={}",
                    format(above)
                ));
            }
            let descendants = self
                .0
                .iter()
                .filter(|it| self.ancestors(it).any(|above| above.name() == queue.name()));
            if let Some(below) = descendants.filter_map(cap).max().filter(|below| amount < *below) {
                return Err(format!(
                    "{subject} is smaller than its descendants' max capability={}",
                    format(below)
                ));
            }
        }
        Ok(())
    }

    fn check_sums(&self, queue: &Value) -> Verdict {
        if let Some(parent) = self.parent(queue) {
            let siblings = self.children(parent.name()).filter(|it| it.name() != queue.name());
            check_family(parent, &siblings.chain([queue]).collect::<Vec<_>>())
                .map_err(|it| format!("parent {it}"))?;
        }
        check_family(queue, &self.children(queue.name()).collect::<Vec<_>>())
    }
}

/// What the parent does not list counts as zero.
fn check_family(parent: &Value, children: &[&Value]) -> Verdict {
    for (field, amounts) in
        [("guarantee", guarantee as fn(&Value) -> Amounts), ("deserved", deserved)]
    {
        let (total, limit) =
            (quantity::sum(children.iter().map(|child| amounts(child))), amounts(parent));
        if total.iter().any(|(name, amount)| amount > limit.get(name).unwrap_or(&0)) {
            return Err(format!(
                "queue {} validation failed: sum of children's {field} ({}) exceeds parent's {field} limit ({})",
                parent.name(),
                quantity::to_json(&total),
                quantity::to_json(&limit),
            ));
        }
    }
    Ok(())
}
