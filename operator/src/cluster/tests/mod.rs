//! Scenarios for the planner, played against a model of Kubernetes and the brokers.

mod config;
mod controller;
mod defaults;
mod false_start;
mod identity;
mod moves;
mod objects;
mod pods;
mod random;
mod scaling;
mod world;
