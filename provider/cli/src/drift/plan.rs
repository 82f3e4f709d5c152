//! The parts of `show -json` that the report reads.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub format_version: String,
    pub timestamp: Option<String>,
    /// Every plan has it, and no other document.
    pub planned_values: Option<IgnoredAny>,
    pub variables: BTreeMap<String, Variable>,
    /// From the stored state to the refreshed one. A destroy plan has none.
    pub resource_drift: Vec<ResourceChange>,
    /// From the refreshed state to the planned one, no-ops included. A refresh-only plan has none.
    pub resource_changes: Vec<ResourceChange>,
    pub deferred_changes: Vec<IgnoredAny>,
    pub output_changes: BTreeMap<String, Change>,
    /// The refreshed state.
    pub prior_state: State,
    pub configuration: Configuration,
    pub checks: Vec<Check>,
    /// Terraform 1.5 does not write it.
    pub errored: Option<bool>,
    /// Neither Terraform 1.5 nor OpenTofu writes it.
    pub complete: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub value: Value,
}

/// What names a resource instance, in a change and in the state alike.
#[derive(Deserialize)]
pub struct Identity {
    pub address: String,
    /// Set on the old object that a `create_before_destroy` left behind.
    #[serde(alias = "deposed_key")]
    pub deposed: Option<String>,
    pub mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub provider_name: String,
}

#[derive(Deserialize)]
pub struct ResourceChange {
    #[serde(flatten)]
    pub identity: Identity,
    pub previous_address: Option<String>,
    pub action_reason: Option<String>,
    pub change: Change,
}

/// The fields that end in `_unknown` and `_sensitive` have the shape of the value, with `true` where they apply.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Change {
    pub actions: Vec<String>,
    pub before: Value,
    pub after: Value,
    pub after_unknown: Value,
    pub before_sensitive: Value,
    pub after_sensitive: Value,
    pub importing: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct State {
    values: StateValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateValues {
    root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Deserialize)]
pub struct StateResource {
    #[serde(flatten)]
    pub identity: Identity,
    #[serde(default)]
    pub values: Value,
    #[serde(default)]
    pub sensitive_values: Value,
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

impl Identity {
    pub fn is_managed(&self) -> bool {
        self.mode == "managed"
    }

    /// The provider's source address without its host, which differs between the CLIs.
    pub fn provider(&self) -> &str {
        self.provider_name.split_once('/').map_or(&self.provider_name, |(_, source)| source)
    }

    /// The address of its block: its own, without the keys of `count` and `for_each`.
    pub fn block_address(&self) -> String {
        without_keys(&self.address)
    }
}

impl State {
    pub fn resources(&self) -> Vec<&StateResource> {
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

/// An address or a reference without anything in brackets.
pub fn without_keys(address: &str) -> String {
    let (mut in_key, mut in_quotes) = (false, false);
    let mut characters = address.chars();
    let mut address = String::new();
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '"' => in_quotes = !in_quotes,
            '[' | ']' if !in_quotes => in_key = character == '[',
            _ if !in_key => address.push(character),
            _ => {}
        }
    }
    address
}
