use std::collections::BTreeSet;

use gpufleet_plugin::Context;
use serde_json::{Value, json};

use super::{IgnoreDrift, Layout, Tracking, Unmodelled, baseline, save_baseline};
use crate::json::merge;

static LAYOUT: Layout = Layout {
    lists: &[("env", "name"), ("mounts", "at")],
    is_secret: |key| key == "value",
    is_writable: |field, is_removal| !(field == "command" && is_removal),
    is_accepted: |field, is_addition| field == "novel" && is_addition,
};

fn written() -> Value {
    json!({
        "image": "a", "cores": 1, "off": false, "probe": { "path": "/", "period": 5 },
        "env": [{ "name": "OURS", "value": "hunter1" }, { "name": "POLICY", "value": "hunter2" }],
        "mounts": [{ "at": "/a", "from": "x", "cache": 1 }], "sidecars": [{ "value": "hunter3" }],
    })
}

fn edited(patch: Value) -> Value {
    let mut json = written();
    merge(&mut json, patch);
    json
}

fn live(json: &Value) -> Unmodelled {
    Unmodelled::new("thing t".into(), json.clone(), &LAYOUT).skipping([
        "image",
        "probe.path",
        "env[OURS]",
        "mounts[*].at",
        "mounts[*].from",
    ])
}

fn recorded() -> Context {
    let cx = Context::standalone();
    save_baseline(&live(&written()), &cx).unwrap();
    cx
}

fn refreshed(mut tracking: Tracking, json: &Value, cx: &Context) -> Tracking {
    tracking.refresh(live(json), cx).unwrap();
    tracking
}

fn listed(json: &Value, cx: &Context) -> String {
    let drift = refreshed(Tracking::default(), json, cx).drift.into_iter().flatten();
    drift.map(|it| format!("{} {}", it.field.unwrap(), it.change)).collect::<Vec<_>>().join("; ")
}

/// Plans against `planned`, and applies to `json` on a server that stores what it is sent.
fn applied(tracking: &Tracking, planned: &Value, json: &Value, cx: &Context) -> Value {
    let repair = tracking.repair(&refreshed(tracking.clone(), planned, cx), live(json), cx);
    repair.finish(&live(&repair.restored), cx).unwrap();
    repair.restored
}

#[test]
fn each_change_is_listed_without_its_value_and_undone_if_it_can_be() {
    let env = |more: Value| json!({ "env": [written()["env"][0], written()["env"][1], more] });
    for (patch, expected) in [
        (json!({ "image": "b", "probe": { "path": "/b" }, "cores": 1.0 }), ""),
        (json!({ "off": null, "new": { "a": 0, "b": "", "c": [] } }), ""),
        (json!({ "env": [written()["env"][1]] }), ""),
        (json!({ "mounts": [{ "at": "/b", "from": "y" }, { "at": "/a", "cache": 1 }] }), ""),
        (json!({ "cores": 2, "off": true }), "cores was changed; off was changed"),
        (json!({ "affinity": { "zone": "a", "rack": "b" } }), "affinity was added"),
        (json!({ "probe": null }), "probe.period was removed"),
        (env(json!({ "name": "NEW", "value": "hunter4" })), "env[NEW] was added"),
        (json!({ "mounts": [{ "at": "/a", "from": "x" }] }), "mounts[/a].cache was removed"),
        (json!({ "command": "sh" }), "command was added, which apply cannot undo"),
        (json!({ "env": [] }), "env[POLICY] was removed, which apply cannot undo"),
        (
            json!({ "env": [{ "name": "POLICY", "value": "other" }] }),
            "env[POLICY].value was changed, which apply cannot undo",
        ),
    ] {
        let (cx, json) = (recorded(), edited(patch));
        assert_eq!(listed(&json, &cx), expected);
        let stored = applied(&Tracking::default(), &json, &json, &cx);
        let remains = if expected.ends_with("cannot undo") { expected } else { "" };
        assert_eq!(listed(&stored, &cx), remains, "{stored}");
        assert_eq!(stored["image"], json["image"]);
        assert!(!baseline(&cx).unwrap().to_string().contains("hunter"));
        assert!(!stored.to_string().contains("checksum"), "{stored}");
    }
}

#[test]
fn a_baseline_does_not_single_out_a_weak_secret() {
    let stored = |pin: u32| live(&json!({ "value": pin.to_string() })).to_baseline().to_string();
    let distinct: BTreeSet<_> = (0..2000).map(stored).collect();
    assert!((1900..2000).contains(&distinct.len()), "{}", distinct.len());
}

#[test]
fn a_field_of_a_newer_server_shows_once_and_is_kept_and_watched_from_then_on() {
    let (cx, json) = (recorded(), edited(json!({ "novel": 1 })));
    assert_eq!(listed(&json, &cx), "novel was added, which apply accepts");
    assert_eq!(applied(&Tracking::default(), &json, &json, &cx), json);
    assert_eq!(listed(&json, &cx), "");
    assert_eq!(listed(&edited(json!({ "novel": 2 })), &cx), "novel was changed");
}

#[test]
fn state_without_a_baseline_accepts_what_is_there() {
    let (cx, json) = (Context::standalone(), edited(json!({ "theirs": 1 })));
    assert_eq!(listed(&json, &cx), "");
    assert_eq!(applied(&Tracking::default(), &json, &json, &cx), json);
    assert_eq!(listed(&written(), &cx), "theirs was removed");
}

#[test]
fn what_changed_after_the_plan_is_left_for_the_next_one() {
    let (cx, planned) = (recorded(), edited(json!({ "cores": 2 })));
    let later = edited(json!({ "cores": 2, "late": 1 }));
    let stored = applied(&Tracking::default(), &planned, &later, &cx);
    assert_eq!(stored, edited(json!({ "late": 1 })));
    assert_eq!(listed(&stored, &cx), "late was added");
}

#[test]
fn an_ignored_field_is_kept_and_joins_the_baseline() {
    let (cx, json) = (recorded(), edited(json!({ "affinity": { "zone": "a", "zones": "b" } })));
    let fields = vec!["affinity.zone".to_owned()];
    let ignoring = Tracking { ignore_drift: Some(IgnoreDrift { fields }), drift: None };
    let stored = applied(&ignoring, &json, &json, &cx);
    assert_eq!(stored["affinity"], json!({ "zone": "a" }));
    assert_eq!(listed(&stored, &cx), "");
}

#[test]
fn a_default_that_the_server_puts_back_settles_and_a_change_that_it_ignores_does_not() {
    let (cx, json) = (recorded(), edited(json!({ "architecture": "amd64", "cores": 2 })));
    let prior = refreshed(Tracking::default(), &json, &cx);
    Tracking::default().repair(&prior, live(&json), &cx).finish(&live(&json), &cx).unwrap();
    assert_eq!(listed(&json, &cx), "cores was changed");
}

#[test]
fn any_edit_of_plain_fields_shows_and_one_repair_undoes_it() {
    fn tree(random: &mut fastrand::Rng, depth: u32) -> Value {
        let names = ["a", "b", "c"].into_iter().filter(|_| random.bool()).collect::<Vec<_>>();
        match random.u32(..if depth == 0 { 2 } else { 5 }) {
            0 => random.u32(..3).into(),
            1 => names.into(),
            2 => {
                let mut item = |name| json!({ "name": name, "x": tree(random, depth - 1) });
                json!({ "env": names.into_iter().map(&mut item).collect::<Vec<_>>() })
            }
            _ => names.into_iter().map(|name| (name, tree(random, depth - 1))).collect(),
        }
    }
    let (mut random, mut shown) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..500 {
        let [before, after] = [(); 2].map(|()| json!({ "spec": tree(&mut random, 3) }));
        let cx = Context::standalone();
        save_baseline(&live(&before), &cx).unwrap();
        shown += usize::from(!listed(&after, &cx).is_empty());
        let stored = applied(&Tracking::default(), &after, &after, &cx);
        save_baseline(&live(&before), &cx).unwrap();
        assert_eq!(listed(&stored, &cx), "", "{before} became {after}, and then {stored}");
    }
    assert!(shown > 400, "{shown}");
}
