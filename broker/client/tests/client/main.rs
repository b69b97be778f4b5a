//! The clients against brokers whose every answer the test gives.

mod admin;
mod consumer;
mod producer;
mod properties;
mod script;
