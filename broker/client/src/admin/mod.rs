//! The admin client.

mod access;
mod cluster;
mod configs;
mod group_changes;
mod groups;
mod lag;
mod moves;
mod offsets;
mod resets;
mod restarts;
mod roster;
mod topics;
mod transactions;

use std::fmt;

pub use cluster::{BrokerDescription, ClusterDescription, QuorumDescription, QuorumMember};
pub use configs::{
    ConfigChange, ConfigEntry, ConfigResource, ConfigSource, SettingScope, SettingVerdict, Verdict,
};
use futures::future::try_join_all;
pub use group_changes::StaticMember;
pub use groups::{GroupDescription, GroupListing, GroupMember, GroupState, GroupType};
use klamm_wire::Request;
pub use klamm_wire::messages::describe_lag::{Lag, Verdict as LagVerdict};
pub use klamm_wire::messages::resets::MAX_RESET_ID_BYTES;
pub use lag::{GroupLag, PartitionLag, TopicLag};
pub use moves::Reassignment;
pub(crate) use offsets::list_offsets_request;
pub use offsets::{ListedOffset, LogSpan, OffsetQuery};
pub use resets::{OffsetChange, ResetOutcome, ResetRecord, ResetTarget};
pub use roster::{GroupRoster, RosterMember};
use tokio::time::Instant;
pub use topics::{CreatedTopic, NewTopic};
pub use transactions::{OpenTransaction, Transaction};

use crate::cluster::{Cluster, Topics};
use crate::config::wire_millis;
use crate::error::Answer;
use crate::{ClientConfig, Result};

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

    async fn call_coordinator<R: Request + Sync>(
        &self,
        group: &str,
        request: &R,
        deadline: Instant,
    ) -> Result<Answer<R::Response>> {
        let coordinator = self.cluster.coordinator(group, deadline).await?;
        self.cluster.call(&coordinator, request, deadline).await
    }

    async fn call_every_broker<R: Request + Sync>(
        &self,
        request: &R,
        deadline: Instant,
    ) -> Result<Vec<Answer<R::Response>>> {
        let metadata = self.cluster.metadata(Topics::Named(&[]), deadline).await?;
        let call = |address| self.cluster.call(address, request, deadline);
        try_join_all(metadata.brokers.values().map(call).collect::<Vec<_>>()).await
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
