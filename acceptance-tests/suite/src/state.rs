use serde_json::Value;

/// The state file, read without starting a CLI.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The whole file. Null before the first apply.
    pub json: Value,
}

impl State {
    /// The addresses of all instances, data sources too, as in `module.a.gpufleet_quota.q["x"]`.
    pub fn addresses(&self) -> Vec<String> {
        self.instances().map(|(address, _)| address).collect()
    }

    pub fn contains(&self, address: &str) -> bool {
        self.instances().any(|(it, _)| it == address)
    }

    /// The attribute at a JSON pointer such as `/status/ready`; all attributes for `""`.
    #[track_caller]
    pub fn get(&self, address: &str, pointer: &str) -> Value {
        at(&self.instance(address)["attributes"], pointer, address)
    }

    #[track_caller]
    pub fn is_tainted(&self, address: &str) -> bool {
        self.instance(address)["status"] == "tainted"
    }

    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        at(&self.json["outputs"], &format!("/{name}/value"), "the outputs")
    }

    #[track_caller]
    fn instance(&self, address: &str) -> &Value {
        let Some((_, instance)) = self.instances().find(|(it, _)| it == address) else {
            panic!("{address} is not in the state, which has {:?}", self.addresses())
        };
        instance
    }

    fn instances(&self) -> impl Iterator<Item = (String, &Value)> {
        items(&self.json["resources"]).flat_map(|resource| {
            items(&resource["instances"]).map(move |it| (address_of(resource, it), it))
        })
    }
}

fn address_of(resource: &Value, instance: &Value) -> String {
    let data = (resource["mode"] == "data").then_some("data");
    let parts =
        [resource["module"].as_str(), data, resource["type"].as_str(), resource["name"].as_str()];
    let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
    parts.into_iter().flatten().collect::<Vec<_>>().join(".") + &key
}

pub(crate) fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// A mistyped pointer panics, where a null would let an assertion pass.
#[track_caller]
pub(crate) fn at(value: &Value, pointer: &str, what: &str) -> Value {
    let Some(found) = value.pointer(pointer) else {
        panic!("there is no {pointer} in {what}: {value:#}")
    };
    found.clone()
}
