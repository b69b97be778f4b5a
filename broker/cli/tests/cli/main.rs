//! The `klamm` binary, run as a user runs it.

mod admin;
mod configs;
mod group_commands;
mod groups;
mod harness;
mod lag;
mod perf;
mod reassign;
mod records;
mod servers;
mod topics;
