//! The klamm command.
