//! A member of a group, and what it has noticed of rebalances.

use anyhow::Result;
use parking_lot::Mutex;
use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, ConsumerContext, Rebalance},
    error::KafkaError,
};

use crate::client::{Bootstrap, SOCKET_TIMEOUT_MS, Verbose};

pub type Member = BaseConsumer<Witness>;

/// A rebalance changes both of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// How often partitions were given or taken.
    pub changes: u32,
    /// That of a static member's latest heartbeat since then.
    pub generation: Option<i32>,
}

#[derive(Default)]
pub struct Witness(Mutex<Standing>);

impl Witness {
    pub fn standing(&self) -> Standing {
        *self.0.lock()
    }
}

/// Finds it in a line of the `cgrp` debug log, since the crate has no safe call that tells it.
pub fn heartbeat_generation(facility: &str, message: &str) -> Option<i32> {
    let (_, rest) = message.split_once(" generation id ").filter(|_| facility == "HEARTBEAT")?;
    rest.split(',').next()?.parse().ok()
}

impl ClientContext for Witness {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if let Some(generation) = heartbeat_generation(facility, message) {
            self.0.lock().generation = Some(generation);
        }
        Verbose.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Verbose.error(error, reason);
    }
}

impl ConsumerContext for Witness {
    fn post_rebalance(&self, _: &Member, _: &Rebalance<'_>) {
        let mut standing = self.0.lock();
        *standing = Standing { changes: standing.changes + 1, generation: None };
    }
}

/// With an instance id, the member is static. Its assignor is eager, so that any rebalance takes
/// all of its partitions.
pub fn member(bootstrap: &Bootstrap, group: &str, instance: Option<&str>) -> Result<Member> {
    let mut config = bootstrap.config();
    config.set("group.id", group).set("auto.offset.reset", "earliest").set("check.crcs", "true");
    if let Some(instance) = instance {
        config
            .set("group.instance.id", instance)
            .set("group.protocol", "classic")
            .set("partition.assignment.strategy", "range")
            .set("heartbeat.interval.ms", "500")
            .set("auto.commit.interval.ms", "500")
            .set("socket.timeout.ms", SOCKET_TIMEOUT_MS)
            .set("debug", "cgrp")
            .set_log_level(RDKafkaLogLevel::Debug);
    }
    Ok(config.create_with_context(Witness::default())?)
}
