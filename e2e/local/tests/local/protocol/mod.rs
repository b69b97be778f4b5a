//! What clients rely on, checked request by request.

pub mod delete_records;
pub mod dynamic_settings;
mod every_version;
mod fetch;
mod fetch_sessions;
mod framing;
pub mod groups;
mod idempotence;
mod metadata;
mod offsets;
mod produce;
mod resets;
mod topic_files;
mod topic_settings;
mod transactions;
mod versions;
