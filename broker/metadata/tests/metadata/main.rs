//! Drives the controller as the server does, with one committed batch at a time.
#![cfg(test)]

mod access;
mod alter_isr;
mod alter_settings;
mod brokers;
mod cluster;
mod create_topics;
mod elections;
mod features;
mod formats;
mod gate;
mod group_settings;
mod grow_and_delete;
mod lost_majority;
mod permits;
mod placement;
mod quorum;
mod random_events;
mod reassignments;
mod rebalancing;
mod recovery;
mod refills;
mod views;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
