//! The admin client.

mod cluster;
mod configs;
mod groups;
mod lag;
mod offsets;
mod topics;

use std::fmt;

pub use cluster::{BrokerDescription, ClusterDescription, QuorumDescription, QuorumMember};
pub use configs::{
    ConfigChange, ConfigEntry, ConfigResource, ConfigSource, SettingScope, SettingVerdict, Verdict,
};
pub use groups::{GroupDescription, GroupMember, GroupState};
pub use lag::{GroupLag, PartitionLag};
pub(crate) use offsets::list_offsets_request;
pub use offsets::{ListedOffset, OffsetQuery};
use tokio::time::Instant;
pub use topics::{CreatedTopic, NewTopic};

use crate::ClientConfig;
use crate::cluster::Cluster;
use crate::config::wire_millis;

/// Inspects and changes a Klamm or Apache Kafka cluster.
///
/// Clones share their connections. Every call connects as needed, and retries what is worth
/// retrying until [`ClientConfig::deadline`]. A call may be dropped at any point.
#[derive(Clone)]
pub struct Admin {
    cluster: Cluster,
}

impl Admin {
    /// Does no I/O: the first call connects.
    pub fn new(config: ClientConfig) -> Self {
        Self::over(Cluster::new(config))
    }

    pub(crate) fn over(cluster: Cluster) -> Self {
        Self { cluster }
    }

    pub fn config(&self) -> &ClientConfig {
        self.cluster.config()
    }

    /// How long a broker may work on a request: a little less than we wait, so that we hear why
    /// it gave up.
    fn broker_timeout_ms(&self, deadline: Instant) -> i32 {
        let remaining = deadline.saturating_duration_since(Instant::now());
        wire_millis(remaining.min(self.config().request_timeout) / 10 * 9).max(1)
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("config", self.config()).finish_non_exhaustive()
    }
}
