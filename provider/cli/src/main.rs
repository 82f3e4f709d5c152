//! A Terraform and OpenTofu provider that runs GPU clusters as code.

fn main() {}
