//! The Terraform plugin protocol, and the plan and diff logic that all resources share.
