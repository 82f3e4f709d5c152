//! What names a resource instance.

#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub address: &'a str,
    /// Set on the old object that a `create_before_destroy` left behind.
    pub deposed: Option<&'a str>,
    pub is_managed: bool,
    pub type_name: &'a str,
    /// The provider's full source address.
    pub provider_name: &'a str,
}

impl<'a> Identity<'a> {
    /// Whether it belongs to this provider, under whatever registry and namespace.
    pub fn is_ours(self) -> bool {
        self.provider_name.ends_with("/gpufleet")
    }

    /// The provider's source address without its host, which differs between the CLIs.
    pub fn provider(self) -> &'a str {
        self.provider_name.split_once('/').map_or(self.provider_name, |(_, source)| source)
    }

    /// The address of its block: its own, without the keys of `count` and `for_each`.
    pub fn block_address(self) -> String {
        without_keys(self.address)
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
