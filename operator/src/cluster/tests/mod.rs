//! Scenarios for the planner, played against a model of Kubernetes and the brokers.

mod certificates;
mod config;
mod controller;
mod defaults;
mod disks;
mod evictions;
mod false_start;
mod gate;
mod identity;
mod kubelet;
mod kubernetes;
mod listeners;
mod moves;
mod objects;
mod pods;
mod random;
mod random_rolls;
mod rolls;
mod scaling;
mod upgrades;
mod world;
