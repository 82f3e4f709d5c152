//! The harness over the real CLIs, and the tests that use it.
