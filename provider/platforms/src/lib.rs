//! Resources for vendors' control planes, on one HTTP client.
