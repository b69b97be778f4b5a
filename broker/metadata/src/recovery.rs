//! The first decision of a quorum that was rebuilt from one survivor.
//!
//! The survivor's image may lack the last committed decisions, which brokers and clients have acted
//! on. So every counter jumps past what those can have used, and nothing that the image says about
//! disks or ISRs is believed.

use klamm_wire::{BrokerEpoch, DirectoryId, LeaderEpoch, Uuid};

use crate::record::{BrokerRecord, ProducerIdsRecord, RecoveryRecord};
use crate::{Broker, Image, Partition, Record};

/// For leader and partition epochs. Their 31 bits hold two thousand such jumps.
const EPOCH_JUMP: i32 = 1_000_000;
/// For producer ids and for the image version, from which broker epochs are taken.
const WIDE_JUMP: i64 = 1_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the {0} is too near its limit to be raised")]
pub struct Exhausted(&'static str);

/// The batch that makes `image` safe to go on from, however much it has missed.
pub fn first_batch(image: &Image) -> Result<Vec<Record>, Exhausted> {
    let version = i64::try_from(image.version()).ok().and_then(|it| it.checked_add(WIDE_JUMP));
    let version = version.ok_or(Exhausted("metadata version"))?;
    let next = image.next_producer_id().checked_add(WIDE_JUMP).ok_or(Exhausted("producer id"))?;
    let highest = image.partitions().map(|(_, partition)| partition.leader_epoch.0).max();
    let leader_epoch = highest.unwrap_or(0).checked_add(EPOCH_JUMP).map(LeaderEpoch);
    let leader_epoch = leader_epoch.ok_or(Exhausted("leader epoch"))?;

    let mut records = vec![
        RecoveryRecord { version: version.unsigned_abs() }.into(),
        ProducerIdsRecord { next }.into(),
    ];
    records.extend(image.brokers().map(|broker| await_return(broker, BrokerEpoch(version))));
    for (id, old) in image.partitions() {
        let partition_epoch = old.partition_epoch.checked_add(EPOCH_JUMP);
        let undecided = Partition {
            replicas: old.replicas.clone(),
            last_known: old.replicas.clone(),
            is_unled_since_recovery: true,
            reassignment: old.reassignment.clone(),
            leader_epoch,
            partition_epoch: partition_epoch.ok_or(Exhausted("partition epoch"))?,
            ..Partition::default()
        };
        records.push(undecided.into_record(id));
    }
    Ok(records)
}

/// A fenced registration that no process holds. It names no disk, since a missed decision may have
/// replaced the one on record, and the replacement may hold the only copy of some records.
fn await_return(broker: &Broker, epoch: BrokerEpoch) -> Record {
    Record::Broker(BrokerRecord {
        node: broker.id,
        epoch,
        incarnation: Uuid::ZERO,
        directory: DirectoryId(Uuid::ZERO),
        rack: broker.rack.clone(),
        endpoints: broker.endpoints.clone(),
        min_feature_level: broker.min_feature_level,
        max_feature_level: broker.max_feature_level,
    })
}

impl Broker {
    /// Whether its node id is known to be on another disk than `directory`. After a recovery, that
    /// is not known until the node has registered again.
    pub fn has_other_disk_than(&self, directory: DirectoryId) -> bool {
        self.directory != directory && self.directory.0 != Uuid::ZERO
    }
}
