//! Carries the plan of a fetch out: on the spot from the page cache, and on another thread from disk.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use klamm_log::ReadPlan;
use klamm_wire::messages::fetch::{AbortedTransaction, EpochEndOffset, PartitionData};
use klamm_wire::{ErrorCode, NodeId};

use super::fetch_plan::{Plan, Target};
use crate::env::Env;
use crate::replicas::{FetchAnswer, Partition};

/// Copying more would hold the thread's other connections up for over a millisecond.
const MAX_BYTES_ON_THE_SPOT: usize = 4 << 20;

type Read = (Bytes, Vec<klamm_log::AbortedTransaction>);

struct Reading {
    plan: Plan,
    partitions: Vec<PartitionData>,
    /// Each with its position in `partitions`.
    pending: VecDeque<(usize, Arc<Partition>, ReadPlan)>,
    bytes: usize,
    max_bytes: usize,
}

pub(super) async fn read(
    env: &Env,
    targets: &[Target],
    mut plan: Plan,
    max_bytes: usize,
    is_for_consumer: bool,
) -> Vec<PartitionData> {
    let (mut partitions, mut pending) = (Vec::with_capacity(targets.len()), Vec::new());
    for (target, mut answer) in targets.iter().zip(std::mem::take(&mut plan.answers)) {
        if let (Ok(replica), Some(read)) = (&target.replica, answer.plan.take())
            && read.estimated_bytes() > 0
        {
            pending.push((partitions.len(), replica.clone(), read));
        }
        partitions.push(without_records(target, answer));
    }
    pending.sort_by_key(|(position, ..)| plan.is_throttled(*position));
    let mut reading = Reading { plan, partitions, pending: pending.into(), bytes: 0, max_bytes };
    reading.read_cached();
    match reading.pending.is_empty() {
        true => reading.finish(is_for_consumer),
        false => env.blocking(move || reading.finish(is_for_consumer)).await,
    }
}

impl Reading {
    fn read_cached(&mut self) {
        while let Some((position, _, plan)) = self.pending.front()
            && self.bytes + plan.estimated_bytes() <= MAX_BYTES_ON_THE_SPOT
            && let (position, Some(read)) = (*position, Partition::read_cached(plan))
        {
            self.pending.pop_front();
            self.fill(position, Ok(read));
        }
    }

    /// Blocks on the disk for the reads that are pending.
    fn finish(mut self, is_for_consumer: bool) -> Vec<PartitionData> {
        while let Some((position, replica, plan)) = self.pending.pop_front() {
            let read = match is_for_consumer {
                true => replica.read_for_consumer(&plan),
                false => replica.read(&plan),
            };
            self.fill(position, read);
        }
        self.plan.charge(&self.partitions);
        self.partitions
    }

    fn fill(&mut self, position: usize, read: Result<Read, ErrorCode>) {
        let data = &mut self.partitions[position];
        match read {
            // The plans rest on estimates, and a read returns whole batches.
            Ok((records, _)) if self.bytes > 0 && self.bytes + records.len() > self.max_bytes => {
                self.pending.clear();
            }
            Ok((records, aborted)) => {
                let aborted = aborted.iter().map(|it| AbortedTransaction {
                    producer_id: it.producer,
                    first_offset: it.first_offset,
                });
                self.bytes += records.len();
                data.aborted_transactions = Some(aborted.collect());
                data.records = Some(records);
            }
            Err(error_code) => data.error_code = error_code,
        }
    }
}

fn without_records(target: &Target, answer: FetchAnswer) -> PartitionData {
    let diverging =
        answer.diverging.map(|it| EpochEndOffset { epoch: it.epoch, end_offset: it.end_offset });
    PartitionData {
        partition_index: target.wanted.partition,
        error_code: answer.error_code,
        high_watermark: answer.high_watermark,
        last_stable_offset: answer.stable_offset,
        klamm_clean_everywhere: answer.clean_everywhere,
        log_start_offset: answer.log_start_offset,
        diverging_epoch: diverging.unwrap_or_default(),
        preferred_read_replica: answer.preferred_replica.unwrap_or(NodeId::NONE),
        records: Some(answer.producers.unwrap_or_default()),
        ..PartitionData::default()
    }
}
