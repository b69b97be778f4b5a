//! The controller's shell, and the way to it from any broker.

mod active;
mod balancing;
mod client;
mod envelope;
mod probes;
mod restarts;

pub(crate) use active::ActiveController;
pub(crate) use client::{ControllerClient, ControllerError};
pub(crate) use envelope::EnvelopeRequest;
