//! Quantities, GPU requests, quota translation and fit checks, with no I/O and no Terraform.
