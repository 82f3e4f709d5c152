//! The parts of `show -json` that the report reads.
//!
//! Values stay text within the input until their turn comes, since a parsed tree takes ten times the memory.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::identity::Identity;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Plan<'a> {
    pub format_version: String,
    pub timestamp: Option<String>,
    /// Every plan has it, and no other document.
    pub planned_values: Option<IgnoredAny>,
    pub variables: BTreeMap<String, Variable<'a>>,
    /// From the stored state to the refreshed one. A destroy plan has none.
    pub resource_drift: Vec<ResourceChange<'a>>,
    /// From the refreshed state to the planned one, no-ops included. A refresh-only plan has none.
    pub resource_changes: Vec<ResourceChange<'a>>,
    pub deferred_changes: Vec<IgnoredAny>,
    pub output_changes: BTreeMap<String, Change<'a>>,
    /// The refreshed state.
    pub prior_state: State<'a>,
    pub configuration: Configuration,
    pub checks: Vec<Check>,
    /// Terraform 1.5 does not write it.
    pub errored: Option<bool>,
    /// Neither Terraform 1.5 nor OpenTofu writes it.
    pub complete: Option<bool>,
}

/// A value that has not been parsed.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Variable<'a> {
    #[serde(borrow)]
    pub value: Raw<'a>,
}

/// It repeats the fields of an [`Identity`], since serde cannot flatten beside a [`Raw`].
#[derive(Deserialize)]
pub struct ResourceChange<'a> {
    #[serde(borrow)]
    address: Cow<'a, str>,
    deposed: Option<Box<str>>,
    #[serde(borrow)]
    mode: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    type_name: Cow<'a, str>,
    #[serde(borrow)]
    provider_name: Cow<'a, str>,
    pub previous_address: Option<Box<str>>,
    pub action_reason: Option<Box<str>>,
    #[serde(borrow)]
    pub change: Change<'a>,
}

/// The fields that end in `_unknown` and `_sensitive` have the shape of the value, with `true` where they apply.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Change<'a> {
    pub actions: Box<[String]>,
    pub before: Raw<'a>,
    pub after: Raw<'a>,
    pub after_unknown: Raw<'a>,
    pub before_sensitive: Raw<'a>,
    pub after_sensitive: Raw<'a>,
    pub importing: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct State<'a> {
    #[serde(borrow)]
    values: StateValues<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues<'a> {
    #[serde(borrow)]
    root_module: StateModule<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct StateModule<'a> {
    resources: Box<[StateResource<'a>]>,
    child_modules: Box<[StateModule<'a>]>,
}

#[derive(Deserialize)]
pub struct StateResource<'a> {
    #[serde(borrow)]
    address: Cow<'a, str>,
    deposed_key: Option<Box<str>>,
    #[serde(borrow)]
    mode: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    type_name: Cow<'a, str>,
    #[serde(borrow)]
    provider_name: Cow<'a, str>,
    #[serde(borrow, default)]
    pub values: Raw<'a>,
    #[serde(borrow, default)]
    pub sensitive_values: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Configuration {
    pub provider_config: BTreeMap<String, ProviderBlock>,
    pub root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Module {
    resources: Vec<Block>,
    pub module_calls: BTreeMap<String, ModuleCall>,
    pub outputs: BTreeMap<String, OutputBlock>,
    pub variables: BTreeMap<String, VariableBlock>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProviderBlock {
    /// `None` in the root module.
    pub module_address: Option<String>,
    /// By attribute. Another provider's may be nested blocks.
    pub expressions: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OutputBlock {
    pub expression: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct VariableBlock {
    pub sensitive: bool,
}

/// A block of the configuration that declares a resource or a data source.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block {
    address: String,
    pub mode: String,
    pub provider_config_key: String,
    /// The attributes that it sets.
    pub expressions: BTreeMap<String, IgnoredAny>,
    #[serde(alias = "for_each_expression")]
    count_expression: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModuleCall {
    pub module: Module,
    #[serde(alias = "for_each_expression")]
    count_expression: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Check {
    pub address: CheckAddress,
    pub status: String,
    pub instances: Vec<Check>,
    pub problems: Vec<CheckProblem>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CheckAddress {
    pub kind: String,
    pub to_display: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CheckProblem {
    pub message: String,
}

impl<'a> Plan<'a> {
    /// The values of the root module's sensitive variables.
    pub fn sensitive_variables(&self) -> impl Iterator<Item = Raw<'a>> {
        let blocks = self.configuration.root_module.variables.iter();
        let sensitive = blocks.filter(|(_, block)| block.sensitive);
        sensitive.filter_map(|(name, _)| Some(self.variables.get(name)?.value))
    }
}

impl Raw<'_> {
    /// The error continues a sentence that starts with the input's name.
    pub fn parse(self) -> Result<Value> {
        self.0.map_or(Ok(Value::Null), |raw| serde_json::from_str(raw.get())).map_err(|_| {
            anyhow!("has a value that is nested past the limit of 127 levels, or is not valid JSON")
        })
    }

    pub fn is_null(self) -> bool {
        self.0.is_none()
    }

    /// False if this tree of flags certainly has none that is set.
    pub fn may_have_flags(self) -> bool {
        self.0.is_some_and(|raw| raw.get().contains("true"))
    }
}

impl ResourceChange<'_> {
    pub fn identity(&self) -> Identity<'_> {
        Identity {
            address: &self.address,
            deposed: self.deposed.as_deref(),
            is_managed: self.mode == "managed",
            type_name: &self.type_name,
            provider_name: &self.provider_name,
        }
    }
}

impl StateResource<'_> {
    pub fn identity(&self) -> Identity<'_> {
        Identity {
            address: &self.address,
            deposed: self.deposed_key.as_deref(),
            is_managed: self.mode == "managed",
            type_name: &self.type_name,
            provider_name: &self.provider_name,
        }
    }
}

impl<'a> State<'a> {
    pub fn resources(&self) -> Vec<&StateResource<'a>> {
        let (mut modules, mut resources) = (vec![&self.values.root_module], Vec::new());
        while let Some(module) = modules.pop() {
            resources.extend(&module.resources);
            modules.extend(&module.child_modules);
        }
        resources
    }
}

impl Configuration {
    /// The blocks of all modules, by their full addresses.
    pub fn blocks(&self) -> BTreeMap<String, &Block> {
        self.blocks_within(|_| true)
    }

    /// The blocks under no `count` or `for_each`, whose addresses are also those of their instances.
    pub fn single_blocks(&self) -> impl Iterator<Item = (String, &Block)> {
        let blocks = self.blocks_within(|call| call.count_expression.is_none()).into_iter();
        blocks.filter(|(_, block)| block.count_expression.is_none())
    }

    fn blocks_within(&self, enters: fn(&ModuleCall) -> bool) -> BTreeMap<String, &Block> {
        let (mut modules, mut blocks) = (vec![(String::new(), &self.root_module)], BTreeMap::new());
        while let Some((prefix, module)) = modules.pop() {
            blocks
                .extend(module.resources.iter().map(|it| (format!("{prefix}{}", it.address), it)));
            let calls = module.module_calls.iter().filter(|(_, call)| enters(call));
            modules.extend(calls.map(|(name, it)| (format!("{prefix}module.{name}."), &it.module)));
        }
        blocks
    }
}
