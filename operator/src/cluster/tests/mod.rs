//! Scenarios for the planner, played against a model of Kubernetes and the brokers.

mod config;
mod false_start;
mod identity;
mod objects;
mod pods;
mod scaling;
mod world;
