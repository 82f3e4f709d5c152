//! Keeping sensitive values out of the report: by their text, where a copy has no mark.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

pub const MASK: &str = "(sensitive)";

/// A shorter secret, such as `2`, turns up by chance, so it is masked only as a whole word of a message.
const DISTINCTIVE_LENGTH: usize = 4;

/// The text of sensitive values. A provider's copy of one, in an id or a message, carries no mark.
#[derive(Clone, Default)]
pub struct Secrets {
    own: BTreeSet<String>,
    /// Those that are looked for throughout the report.
    shared: Rc<BTreeSet<String>>,
}

impl Secrets {
    /// Takes in another resource's own secrets.
    pub fn share(&mut self, other: &Self) {
        self.own.extend(other.own.iter().cloned());
    }

    /// The distinctive ones, for every resource to [`join`](Self::join).
    pub fn into_shared(mut self) -> Self {
        self.own.retain(|secret| is_distinctive(secret));
        Self { own: BTreeSet::new(), shared: Rc::new(self.own) }
    }

    pub fn join(&mut self, shared: &Self) {
        self.shared = Rc::clone(&shared.shared);
    }

    /// Adds what `marks` marks in `value`.
    pub fn add(&mut self, value: &Value, marks: &Value) {
        let is_marked = *marks == true;
        match value {
            _ if matches!(marks, Value::Null | Value::Bool(false)) => {}
            Value::Array(elements) => elements.iter().enumerate().for_each(|(index, element)| {
                self.add(element, if is_marked { marks } else { &marks[index] });
            }),
            Value::Object(entries) => entries.iter().for_each(|(name, entry)| {
                self.add(entry, if is_marked { marks } else { &marks[name] });
            }),
            Value::String(text) if is_marked && !text.trim().is_empty() => {
                let quoted = value.to_string();
                let escaped = quoted.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
                self.own.extend([text.as_str()].into_iter().chain(escaped).map(str::to_owned));
            }
            Value::Number(number) if is_marked => drop(self.own.insert(number.to_string())),
            _ => {}
        }
    }

    pub fn appear_in(&self, value: &Value) -> bool {
        let text = value.to_string();
        self.within(&text).any(is_distinctive)
    }

    /// The text with one mask for each stretch of secrets, which may overlap.
    pub fn mask(&self, text: &str) -> String {
        let (mut masked, mut hidden_until) = (String::new(), 0);
        let (secrets, mut follows_word) = (Vec::from_iter(self.within(text)), false);
        for (start, character) in text.char_indices() {
            let rest = &text[start..];
            let starts_here = |secret: &&&str| {
                rest.strip_prefix(**secret).is_some_and(|after| {
                    is_distinctive(secret)
                        || !(follows_word || after.starts_with(char::is_alphanumeric))
                })
            };
            let length = secrets.iter().filter(starts_here).map(|secret| secret.len()).max();
            match length {
                _ if start < hidden_until => {}
                Some(_) => masked.push_str(MASK),
                None => masked.push(character),
            }
            hidden_until = hidden_until.max(start + length.unwrap_or(0));
            follows_word = character.is_alphanumeric();
        }
        masked
    }

    fn within(&self, text: &str) -> impl Iterator<Item = &str> {
        self.own.union(&self.shared).map(String::as_str).filter(move |it| text.contains(it))
    }
}

fn is_distinctive(secret: &str) -> bool {
    secret.len() >= DISTINCTIVE_LENGTH
}
