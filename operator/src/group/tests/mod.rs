//! The planner against a model of Kubernetes and of a group's coordinator.

mod coordinator;
mod kubernetes;
mod random_edits;
mod resets;
mod rolls;
mod scaling;
mod settings;
mod status;
mod templates;
mod world;
