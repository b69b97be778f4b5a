//! Clusters of real `klamm broker` processes on loopback, for tests and benchmarks.
//!
//! Whatever goes wrong here panics, and a panic shows the end of every broker's log. Linux only.

mod cluster;
mod http;
mod node;
mod paths;
mod ports;
mod process;
mod shared;
mod wait;

pub use cluster::{Cluster, ClusterBuilder};
pub use node::{Node, Role};
pub use paths::{Scratch, klamm_binary, target_dir};
pub use process::{Process, Program};
pub use shared::SharedCluster;
pub use wait::{Outcome, PATIENCE, eventually, eventually_eq, in_time};
