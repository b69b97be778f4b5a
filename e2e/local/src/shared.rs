//! The one cluster of the tests that inject no faults.

use std::ops::Deref;

use tokio::sync::OnceCell;

use crate::Cluster;

/// One test's use of the shared cluster. Dropping it shows the logs if that test has failed.
#[derive(Debug)]
pub struct SharedCluster(&'static Cluster);

impl Cluster {
    /// Three nodes, started on first use. Give topics and groups names of their own, change no
    /// broker's settings, and leave the processes alone.
    pub async fn shared() -> SharedCluster {
        static SHARED: OnceCell<Cluster> = OnceCell::const_new();
        let start = || {
            Self::builder(3)
                .set(
                    "replica.selector.class",
                    "org.apache.kafka.common.replica.RackAwareReplicaSelector",
                )
                .set("log.retention.check.interval.ms", 100)
                .set("log.flush.offset.checkpoint.interval.ms", 1000)
                .set("log.cleaner.backoff.ms", 100)
                .set("group.min.session.timeout.ms", 1000)
                .steady()
                .start()
        };
        SharedCluster(SHARED.get_or_init(start).await)
    }
}

impl Deref for SharedCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.0
    }
}

impl Drop for SharedCluster {
    fn drop(&mut self) {
        self.0.conclude();
    }
}
