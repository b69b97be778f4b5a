//! The `klamm` binary, run as a user runs it.

mod admin;
mod groups;
mod harness;
mod records;
mod servers;
mod topics;
