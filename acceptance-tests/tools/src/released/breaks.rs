//! The changes to a schema that would break a configuration or a state written for an earlier one.

use serde_json::Value;

/// One line for each, such as `resource gpufleet_quota.limit is gone`. Both are what
/// `providers schema -json` prints.
pub fn between(released: &Value, current: &Value) -> Vec<String> {
    let [old, new] = [released, current].map(|it| &it["provider_schemas"]["gpufleet"]);
    let mut breaks = Breaks::default();
    breaks.schema("provider gpufleet", &old["provider"], &new["provider"]);
    for (section, types) in entries(old) {
        let Some(kind) = section.strip_suffix("_schemas") else { continue };
        for (name, schema) in entries(types) {
            breaks.schema(&format!("{kind} {name}"), schema, &new[section][name]);
        }
    }
    breaks.0
}

#[derive(Default)]
struct Breaks(Vec<String>);

impl Breaks {
    fn add(&mut self, path: &str, what: &str) {
        self.0.push(format!("{path} {what}"));
    }

    fn schema(&mut self, path: &str, old: &Value, new: &Value) {
        if new.is_null() && !old.is_null() {
            return self.add(path, "is gone");
        }
        if new["version"].as_u64() < old["version"].as_u64() {
            self.add(path, "has a lower schema version");
        }
        // An identity has its attributes outside a block.
        let [old, new] = [old, new].map(|it| it.get("block").unwrap_or(it));
        self.object(path, old, new);
    }

    fn object(&mut self, path: &str, old: &Value, new: &Value) {
        let (old, new) = (&old["attributes"], &new["attributes"]);
        for (name, attribute) in entries(old) {
            self.attribute(&format!("{path}.{name}"), attribute, &new[name]);
        }
        for (name, attribute) in entries(new) {
            if is_required(attribute) && !is_required(&old[name]) {
                self.add(&format!("{path}.{name}"), "is newly required");
            }
        }
    }

    fn attribute(&mut self, path: &str, old: &Value, new: &Value) {
        if new.is_null() {
            return self.add(path, "is gone");
        }
        if type_of(old) != type_of(new) {
            return self.add(path, &format!("was {}, and is {}", type_of(old), type_of(new)));
        }
        let can_be_set = |it: &Value| it["required"] == true || it["optional"] == true;
        for (is_broken, what) in [
            (can_be_set(old) && !can_be_set(new), "can no longer be set"),
            (old["computed"] == true && new["computed"] != true, "is no longer computed"),
            // An output of a value that becomes sensitive fails. The other way round, a secret shows.
            (old["sensitive"] != new["sensitive"], "has become, or is no longer, sensitive"),
            (old["write_only"] != new["write_only"], "has become, or is no longer, write-only"),
        ] {
            if is_broken {
                self.add(path, what);
            }
        }
        self.object(path, &old["nested_type"], &new["nested_type"]);
    }
}

fn is_required(attribute: &Value) -> bool {
    attribute["required"] == true || attribute["required_for_import"] == true
}

fn type_of(attribute: &Value) -> String {
    match attribute["nested_type"]["nesting_mode"].as_str() {
        Some(mode) => format!("nested ({mode})"),
        None => attribute["type"].to_string(),
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use gpufleet_fakes::lepton::merge;
    use serde_json::json;

    use super::*;

    /// What a JSON merge patch to the provider's schema breaks.
    fn breaks_of(patch: Value) -> Vec<String> {
        let port = json!({ "port": { "type": "number", "optional": true } });
        let attributes = json!({
            "name": { "type": "string", "required": true },
            "mode": { "type": "string", "optional": true, "computed": true },
            "key": { "type": "string", "optional": true, "sensitive": true },
            "pools": { "nested_type": { "nesting_mode": "list", "attributes": port }, "optional": true },
        });
        let identity = json!({ "name": { "type": "string", "required_for_import": true } });
        let old = json!({
            "provider": { "block": { "attributes": port } },
            "resource_schemas": { "r": { "version": 1, "block": { "attributes": attributes } } },
            "resource_identity_schemas": { "r": { "attributes": identity } },
            "data_source_schemas": { "d": { "block": {} } },
        });
        let mut new = old.clone();
        merge(&mut new, &patch);
        let [old, new] = [old, new].map(|it| json!({ "provider_schemas": { "gpufleet": it } }));
        between(&old, &new)
    }

    fn in_resource(attributes: Value) -> Value {
        json!({ "resource_schemas": { "r": { "block": { "attributes": attributes } } } })
    }

    #[test]
    fn each_kind_of_break_is_named() {
        let in_pools = |nested| in_resource(json!({ "pools": { "nested_type": nested } }));
        let required = json!({ "optional": null, "required": true });
        let zone = json!({ "zone": { "type": "string", "required_for_import": true } });
        for (patch, expected) in [
            (json!({ "data_source_schemas": null }), "data_source d is gone"),
            (json!({ "resource_schemas": { "r": { "version": 0 } } }), "r has a lower schema"),
            (json!({ "provider": { "block": { "attributes": null } } }), "gpufleet.port is gone"),
            (
                json!({ "resource_identity_schemas": { "r": { "attributes": zone } } }),
                "resource_identity r.zone is newly required",
            ),
            (in_resource(json!({ "name": null })), "resource r.name is gone"),
            (in_resource(json!({ "name": { "type": "number" } })), r#"was "string", and is "num"#),
            (in_resource(json!({ "key": required })), "r.key is newly required"),
            (in_resource(json!({ "size": required })), "r.size is newly required"),
            (in_resource(json!({ "mode": { "optional": null } })), "can no longer be set"),
            (in_resource(json!({ "mode": { "computed": null } })), "is no longer computed"),
            (in_resource(json!({ "key": { "sensitive": null } })), "sensitive"),
            (in_resource(json!({ "name": { "sensitive": true } })), "sensitive"),
            (in_resource(json!({ "key": { "write_only": true } })), "write-only"),
            (in_pools(json!({ "nesting_mode": "set" })), "was nested (list), and is nested (set)"),
            (in_pools(json!({ "attributes": { "port": null } })), "r.pools.port is gone"),
            (in_pools(json!({ "attributes": { "port": required } })), "r.pools.port is newly"),
        ] {
            let breaks = breaks_of(patch);
            assert!(breaks.len() == 1 && breaks[0].contains(expected), "{expected}: {breaks:?}");
        }
    }

    #[test]
    fn additions_and_loosenings_break_nothing() {
        let required = json!({ "id": { "type": "string", "required": true } });
        let nested = json!({ "nesting_mode": "single", "attributes": required });
        for patch in [
            json!({ "resource_schemas": { "s": { "block": { "attributes": required } } } }),
            json!({ "resource_schemas": { "r": { "version": 2 } } }),
            in_resource(json!({ "more": { "nested_type": nested, "optional": true } })),
            in_resource(json!({ "name": { "required": null, "optional": true } })),
            in_resource(json!({ "key": { "description": "Reworded.", "deprecated": true } })),
        ] {
            assert_eq!(breaks_of(patch), [""; 0]);
        }
    }
}
