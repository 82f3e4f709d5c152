//! Fakes of the vendors' control planes, on real HTTP.
