//! The broker's shell: listeners, request handlers, Raft, fetchers and timers.
//!
//! Decisions are made in the pure crates. This one feeds them and carries out what they return,
//! and reaches the world only through [`env`](mod@env).

mod api;
mod broker;
mod clean_shutdown;
pub mod config;
mod controller;
mod data_dir;
pub mod env;
mod error;
mod groups;
mod http;
mod internal;
mod lag;
mod lifecycle;
mod metrics;
mod network;
mod quorum;
mod replicas;
mod sealed_file;
mod security;
mod server;
mod transactions;

pub use env::Env;
pub use error::{Error, StorageError};
pub use quorum::{Findings, RecoveryError, Survivor};
pub use server::{Server, run};
