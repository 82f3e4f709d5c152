//! The derive macros of gpufleet-plugin.
