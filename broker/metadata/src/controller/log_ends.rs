//! Finds the most complete log of a partition that has no eligible replica left.

use std::collections::BTreeMap;

use klamm_wire::{BrokerEpoch, LeaderEpoch, NodeId, PartitionId};

use crate::messages::LogEnd;
use crate::{Broker, Image};

/// What the last-known replicas have reported. Brokers repeat their reports, so a new controller
/// gathers them again.
#[derive(Debug, Default)]
pub(super) struct LogEnds {
    by_node: BTreeMap<NodeId, Reports>,
}

#[derive(Debug, Default)]
struct Reports {
    /// A restart can shorten a log, so a report holds only for the registration that made it.
    epoch: BrokerEpoch,
    ends: BTreeMap<PartitionId, LogEnd>,
}

impl LogEnds {
    /// Keeps the reports that an election is waiting for, and drops this broker's others.
    pub fn note(&mut self, image: &Image, broker: &Broker, ends: &[LogEnd]) {
        let reports = self.by_node.entry(broker.id).or_default();
        if reports.epoch != broker.epoch {
            *reports = Reports { epoch: broker.epoch, ends: BTreeMap::new() };
        }
        reports.ends.retain(|_, end| is_awaited(image, broker, end));
        let awaited = ends.iter().filter(|end| is_awaited(image, broker, end));
        reports.ends.extend(awaited.map(|end| (end.id, end.clone())));
    }

    /// The replica to elect, once every last-known replica has reported and a best one can serve.
    ///
    /// A damaged log is repaired only from a leader, so the others go on without it, unless they
    /// lack what it knew to be committed.
    pub fn best(&self, image: &Image, id: PartitionId) -> Option<NodeId> {
        let (partition, mut logs, mut committed) = (image.partition(id)?, Vec::new(), 0);
        for &node in &partition.last_known {
            let broker = image.broker(node)?;
            let reports = self.by_node.get(&node).filter(|r| r.epoch == broker.epoch)?;
            let end = reports.ends.get(&id).filter(|end| is_awaited(image, broker, end))?;
            // No CRC covers a batch's epoch, and no leader has written in this one or a later.
            let has_false_epoch = end.last_epoch >= partition.leader_epoch;
            if !end.is_damaged && !has_false_epoch {
                logs.push((broker, (end.last_epoch, end.end_offset)));
            } else if partition.is_unled_since_recovery {
                // The others may all be empty replacements, and its high watermark may be lost too.
                return None;
            } else if !has_false_epoch {
                committed = committed.max(end.end_offset);
            }
        }
        // A log that retention has emptied has no epoch to rank by, but all before its end was
        // committed. A shorter one would hand those offsets out again.
        let emptied = logs.iter().filter(|(_, (epoch, _))| *epoch == LeaderEpoch::NONE);
        let floor = emptied.map(|(_, (_, end))| *end).max().unwrap_or(0);
        logs.retain(|(_, (_, end))| *end >= floor);
        let highest =
            logs.iter().map(|(_, end)| *end).max().filter(|(_, end)| *end >= committed)?;
        let winner = logs.iter().find(|(broker, end)| *end == highest && broker.can_serve(id))?;
        Some(winner.0.id)
    }
}

/// A report from an older leader epoch may predate the broker's last append or truncation, and one
/// from a failed disk may be short of what a restart will find.
fn is_awaited(image: &Image, broker: &Broker, end: &LogEnd) -> bool {
    image.partition(end.id).is_some_and(|partition| {
        partition.awaits_log_ends()
            && partition.leader_epoch == end.leader_epoch
            && partition.last_known.contains(&broker.id)
            && broker.failed_partitions.contains(&end.id) == end.is_damaged
    })
}
