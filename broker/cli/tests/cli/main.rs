//! The `klamm` binary, run as a user runs it.

mod groups;
mod harness;
mod records;
mod servers;
mod topics;
