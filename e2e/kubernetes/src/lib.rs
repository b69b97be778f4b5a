//! What the Kubernetes tests and their in-cluster client, `klamm-load`, have in common.
//!
//! The tests are in `tests/kubernetes`, and `make e2e` runs them.

pub mod journal;
pub mod ledger;
pub mod report;
