//! Scenarios and properties, played on a [`stage::Stage`].

mod admin;
mod failover;
mod formats;
mod limits;
mod offsets;
mod properties;
mod rebalancing;
mod retention;
mod stage;
mod static_members;
