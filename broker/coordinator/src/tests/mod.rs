//! Scenarios and properties, played on a [`stage::Stage`].

mod admin;
mod attendance;
mod consumer_protocol;
mod failover;
mod formats;
mod limits;
mod migration;
mod mixed_fleet;
mod offsets;
mod positions;
mod properties;
mod readers;
mod rebalancing;
mod resets;
mod retention;
mod stage;
mod staging;
mod static_members;
