//! What resources tell each other within one plan.
//!
//! Calls run in parallel, so whatever reads a key in order to write it must do both in one step.

use crate::Context;
use crate::session::lock;

impl Context {
    /// Remembers what was planned under a key, for the resources that are planned later in this process.
    pub fn remember<T: Send + 'static>(&self, key: impl Into<String>, value: T) {
        lock(&self.session.memory::<T>()).insert(key.into(), value);
    }

    /// [Remembers](Self::remember) a fallback, which never replaces what another call has remembered.
    pub fn remember_if_absent<T: Send + 'static>(&self, key: impl Into<String>, value: T) {
        lock(&self.session.memory::<T>()).entry(key.into()).or_insert(value);
    }

    /// Changes what is [remembered](Self::remember) under this key, or the default, with no other call in between.
    pub fn revise<T: Default + Send + 'static, R>(
        &self,
        key: impl Into<String>,
        change: impl FnOnce(&mut T) -> R,
    ) -> R {
        change(lock(&self.session.memory::<T>()).entry(key.into()).or_default())
    }

    /// What was [remembered](Self::remember) under this key.
    pub fn recall<T: Clone + Send + 'static>(&self, key: &str) -> Option<T> {
        lock(&self.session.memory::<T>()).get(key).cloned()
    }

    /// Everything of this type that was [remembered](Self::remember) under a key that starts with `prefix`.
    pub fn recall_all<T: Clone + Send + 'static>(&self, prefix: &str) -> Vec<T> {
        let memory = self.session.memory::<T>();
        let memory = lock(&memory);
        let entries =
            memory.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix));
        entries.map(|(_, value)| value.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fallback_gives_way_in_either_order() {
        let cx = Context::standalone();
        cx.remember("planned first", "planned");
        cx.remember_if_absent("planned first", "fallback");
        cx.remember_if_absent("planned last", "fallback");
        assert_eq!(cx.recall("planned last"), Some("fallback"));
        cx.remember("planned last", "planned");
        assert_eq!(cx.recall_all::<&str>("planned"), ["planned", "planned"]);
    }
}
