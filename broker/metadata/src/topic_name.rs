//! The rules for topic names.

/// Holds the offsets and membership of consumer groups.
pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// Holds the state of each transactional id.
pub const TRANSACTIONS_TOPIC: &str = "__transaction_state";
/// The name under which Kafka's tools address the metadata log. No topic may take it.
pub const METADATA_TOPIC: &str = "__cluster_metadata";

const INTERNAL_TOPICS: [&str; 3] = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC, "__share_group_state"];
const MAX_LENGTH: usize = 249;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidTopicName {
    #[error("A topic name cannot be empty.")]
    Empty,
    #[error("A topic cannot be named '.' or '..'.")]
    Dots,
    #[error("A topic name has at most {MAX_LENGTH} characters, and this one has {0}.")]
    TooLong(usize),
    #[error("A topic name cannot contain {0:?}. Use ASCII letters, digits, '.', '_' and '-'.")]
    Character(char),
}

pub fn validate(name: &str) -> Result<(), InvalidTopicName> {
    let is_legal = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    if let Some(illegal) = name.chars().find(|c| !is_legal(c)) {
        return Err(InvalidTopicName::Character(illegal));
    }
    match name {
        "" => Err(InvalidTopicName::Empty),
        "." | ".." => Err(InvalidTopicName::Dots),
        _ if name.len() > MAX_LENGTH => Err(InvalidTopicName::TooLong(name.len())),
        _ => Ok(()),
    }
}

/// Whether the brokers write this topic themselves.
pub fn is_internal(name: &str) -> bool {
    INTERNAL_TOPICS.contains(&name)
}

/// Metric names do not tell `.` from `_`, so no two topics may share this key.
pub(crate) fn collision_key(name: &str) -> String {
    name.replace('.', "_")
}
