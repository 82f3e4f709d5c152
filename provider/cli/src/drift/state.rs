//! The parts of a state file that the report reads.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::identity::Identity;
use crate::printing::quoted;

#[derive(Deserialize)]
pub struct State<'a> {
    pub version: u64,
    #[serde(borrow)]
    resources: Vec<Resource<'a>>,
}

/// The instances of one block in one instance of its module.
#[derive(Deserialize)]
struct Resource<'a> {
    module: Option<String>,
    mode: Mode,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    /// Under OpenTofu's `for_each` on a provider block, each object has its own instead.
    provider: Option<ProviderBlock>,
    #[serde(borrow)]
    instances: Vec<Object<'a>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Managed,
    Data,
    Ephemeral,
}

/// An instance's current object, or a deposed one.
#[derive(Deserialize)]
pub struct Object<'a> {
    index_key: Option<Key>,
    deposed: Option<String>,
    provider: Option<ProviderBlock>,
    #[serde(default)]
    pub schema_version: i64,
    /// Only objects from before Terraform 0.12 lack them.
    #[serde(borrow)]
    pub attributes: Option<&'a RawValue>,
    /// The paths to what the configuration made sensitive.
    sensitive_attributes: Option<Vec<Vec<Step>>>,
    pub private: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Key {
    Count(u64),
    Each(String),
}

/// An attribute's name, or a key with its type.
#[derive(Deserialize)]
struct Step {
    value: Value,
}

/// The `provider` block that wrote an object.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct ProviderBlock {
    source: String,
    /// As in `gpufleet`, `gpufleet.east` and `module.site.gpufleet`.
    pub name: String,
}

/// A managed object under its address.
pub struct Entry<'a> {
    address: String,
    type_name: &'a str,
    pub provider: &'a ProviderBlock,
    pub object: &'a Object<'a>,
}

impl<'a> State<'a> {
    /// In the order of their addresses. `None` if one names no provider.
    pub fn entries(&'a self) -> Option<Vec<Entry<'a>>> {
        let mut entries = Vec::new();
        for resource in self.resources.iter().filter(|it| it.mode == Mode::Managed) {
            let Resource { module, type_name, name, .. } = resource;
            let module = module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
            for object in &resource.instances {
                let key = match &object.index_key {
                    Some(Key::Count(index)) => format!("[{index}]"),
                    Some(Key::Each(key)) => format!("[{}]", quoted(key)),
                    None => String::new(),
                };
                let address = format!("{module}{type_name}.{name}{key}");
                let provider = object.provider.as_ref().or(resource.provider.as_ref())?;
                entries.push(Entry { address, type_name, provider, object });
            }
        }
        entries
            .sort_by(|a, b| (&a.address, &a.object.deposed).cmp(&(&b.address, &b.object.deposed)));
        Some(entries)
    }
}

impl Entry<'_> {
    pub fn identity(&self) -> Identity<'_> {
        Identity {
            address: &self.address,
            deposed: self.object.deposed.as_deref(),
            is_managed: true,
            type_name: self.type_name,
            provider_name: &self.provider.source,
        }
    }
}

impl Object<'_> {
    /// For each sensitive path, a tree with `true` at its end.
    pub fn marks(&self, attributes: &Value) -> impl Iterator<Item = Value> {
        self.sensitive_attributes.iter().flatten().map(|path| mark(path, attributes))
    }
}

/// A step that cannot be followed, such as into a set, marks all that it starts from.
fn mark(path: &[Step], value: &Value) -> Value {
    let Some((Step { value: step }, rest)) = path.split_first() else { return true.into() };
    let key = step.get("value").unwrap_or(step);
    let index = key.as_u64().and_then(|index| usize::try_from(index).ok());
    match (value, key.as_str(), index) {
        (Value::Object(_) | Value::Null, Some(name), _) => {
            json!({ name: mark(rest, &value[name]) })
        }
        (Value::Array(elements), _, Some(index)) if index < elements.len() => {
            let before = std::iter::repeat_n(false.into(), index);
            before.chain([mark(rest, &value[index])]).collect()
        }
        _ => true.into(),
    }
}

/// From the form `module.site.provider["registry.opentofu.org/gpufleet/gpufleet"].east`.
impl TryFrom<String> for ProviderBlock {
    type Error = &'static str;

    fn try_from(address: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (module, rest) = address.split_once("provider[\"")?;
            let (source, alias) = rest.split_once("\"]")?;
            let (_, provider) = source.rsplit_once('/')?;
            Some(Self { source: source.to_owned(), name: format!("{module}{provider}{alias}") })
        };
        parse().ok_or("not the address of a provider")
    }
}
