//! Calling resources' code with no CLI in between.

use std::sync::Arc;

use crate::session::Session;
use crate::{AttributeValue, Attributes, Context, Service, schema};

impl Context {
    /// A context whose provider block has these settings, for a subcommand.
    pub fn configured<S: Service>(settings: &S::Settings) -> Self {
        let config = settings.encode();
        let secrets = schema::secrets(&S::Settings::attributes(), &config);
        Self::new(Arc::new(Session::new(config, secrets)))
    }

    /// Another call in the same run, with a deadline, warnings and private state of its own.
    pub fn sibling(&self) -> Self {
        Self::new(Arc::clone(&self.session))
    }

    /// The details of the warnings so far.
    pub fn take_warnings(&self) -> Vec<String> {
        let warnings = self.take_diagnostics().warnings;
        warnings.into_iter().map(|warning| warning.detail.into_owned()).collect()
    }
}
