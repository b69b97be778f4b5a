//! The lists that say which replicas of a topic are throttled.

use std::collections::BTreeSet;

use klamm_wire::NodeId;

use super::value::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThrottledReplicas {
    All,
    /// Partition indexes, each with a broker.
    Listed(BTreeSet<(i32, NodeId)>),
}

impl Default for ThrottledReplicas {
    fn default() -> Self {
        Self::Listed(BTreeSet::new())
    }
}

impl ThrottledReplicas {
    pub fn contains(&self, partition: i32, node: NodeId) -> bool {
        match self {
            Self::All => true,
            Self::Listed(replicas) => replicas.contains(&(partition, node)),
        }
    }

    /// Takes `*` alone, or any number of `partition:broker`.
    pub(super) fn parse(value: &Value) -> Option<Self> {
        let number =
            |text: &str| text.parse().ok().filter(|_| text.bytes().all(|b| b.is_ascii_digit()));
        let replica = |item: &&str| {
            let (partition, node) = item.split_once(':')?;
            Some((number(partition)?, NodeId(number(node)?)))
        };
        match value {
            Value::List(items) if items == &["*"] => Some(Self::All),
            Value::List(items) => {
                items.iter().map(replica).collect::<Option<_>>().map(Self::Listed)
            }
            _ => None,
        }
    }
}
