//! Every resource of Lepton and Domino under each kind of fault. One stack holds them all, so a case costs one run.
#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod connection;
mod error_pages;
mod interruptions;
mod passing_failures;
mod site;
