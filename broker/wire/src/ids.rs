//! Typed ids and epochs, so that one cannot be passed for another.

use std::fmt;
use std::str::FromStr;

use crate::Uuid;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($inner:ty), $absent:ident = $value:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $inner);

        impl $name {
            /// What the protocol sends when there is none.
            pub const $absent: Self = Self($value);
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = <$inner as FromStr>::Err;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }

        crate::newtype_field!($name);
    )*};
}

ids! {
    /// A broker's `node.id`.
    NodeId(i32), NONE = -1;
    /// Counts a partition's changes of leader.
    LeaderEpoch(i32), NONE = -1;
    /// Tells one registration of a broker from the next.
    BrokerEpoch(i64), NONE = -1;
    /// An idempotent or transactional producer.
    ProducerId(i64), NONE = -1;
    /// Tells a producer's transaction from its earlier ones, which its epoch does not always do.
    Serial(i64), NONE = -1;
    /// Tells a topic from an earlier one of the same name.
    TopicId(Uuid), ZERO = Uuid::ZERO;
    /// Tells a data directory from an empty one that replaced it.
    DirectoryId(Uuid), ZERO = Uuid::ZERO;
}

crate::messages! {
    /// One partition of one topic.
    #[derive(Copy, Eq, PartialOrd, Ord, Hash)]
    pub struct PartitionId {
        topic: TopicId,
        index: i32,
    }
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic, self.index)
    }
}
