//! Reads: planned under a partition's lock, and carried out after it is released.

use std::iter::zip;
use std::sync::Arc;

use bytes::Bytes;
use klamm_log::{AbortedTransaction, LogError, ReadPlan, SearchPlan, TimestampedOffset};
use klamm_metadata::Image;
use klamm_replication::{EpochEnd, Leader, divergence};
use klamm_wire::batch::batches;
use klamm_wire::messages::fetch::FetchPartition;
use klamm_wire::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId};
use tracing::error;

use super::partition::{Partition, Role, State};
use super::watch::Sight;

/// Tells a follower to empty its log and copy it anew.
pub(super) const LEFT_BEHIND: ErrorCode = ErrorCode::POSITION_OUT_OF_RANGE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isolation {
    ReadUncommitted,
    ReadCommitted,
}

impl Isolation {
    pub fn of_level(level: i8) -> Self {
        if level == 1 { Self::ReadCommitted } else { Self::ReadUncommitted }
    }
}

/// Who is fetching.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fetcher<'a> {
    /// With a rack, even an empty one, it can read from a follower (KIP-392).
    Consumer {
        rack: Option<&'a str>,
        isolation: Isolation,
    },
    Follower {
        node: NodeId,
        epoch: BrokerEpoch,
    },
}

impl Fetcher<'_> {
    pub fn is_consumer(self) -> bool {
        matches!(self, Self::Consumer { .. })
    }

    pub fn sight(self) -> Sight {
        if self.is_consumer() { Sight::Committed } else { Sight::Everything }
    }
}

#[derive(Default)]
pub(crate) struct FetchAnswer {
    pub error_code: ErrorCode,
    pub high_watermark: i64,
    pub stable_offset: i64,
    pub log_start_offset: i64,
    pub clean_everywhere: i64,
    pub diverging: Option<EpochEnd>,
    pub preferred_replica: Option<NodeId>,
    pub plan: Option<ReadPlan>,
    /// For a follower that must start anew at `log_start_offset`. It travels in place of records.
    pub producers: Option<Bytes>,
    /// Neither side would learn anything from the same fetch, until the partition changes.
    pub is_settled: bool,
    /// A follower in sync has every record, though perhaps not the high watermark.
    pub is_level: bool,
}

impl FetchAnswer {
    pub fn error(error_code: ErrorCode) -> Self {
        Self {
            error_code,
            high_watermark: -1,
            stable_offset: -1,
            log_start_offset: -1,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OffsetQuery {
    Earliest,
    Latest,
    MaxTimestamp,
    AtOrAfter(i64),
    /// An offset in tiered storage, of which there are none.
    Tiered,
}

impl Partition {
    /// Takes a follower's fetch as word of how far its log reaches, unless that log diverges.
    pub fn count_fetch(
        self: &Arc<Self>,
        wanted: &FetchPartition,
        node: NodeId,
        epoch: BrokerEpoch,
        image: &Image,
    ) -> Result<(), ErrorCode> {
        let may_join_under =
            image.broker(node).filter(|it| it.can_serve(self.id)).map(|it| it.epoch);
        self.update(|state| {
            let leader = state.leader(wanted.current_leader_epoch)?;
            let may_be_emptied = |it: &klamm_metadata::Partition| {
                let is_candidate = it.eligible.contains(&node) || it.last_known.contains(&node);
                let is_new = !is_candidate && it.adding().any(|added| added == node);
                it.replicas.contains(&node)
                    && (leader.can_do_without(node) || (is_new && !leader.may_be_in_isr(node)))
            };
            // Only a replica that was not assigned in the meantime, or has lost its checkpoint.
            if wanted.klamm_safe_below < state.log.clean_everywhere()
                && image.partition(self.id).is_some_and(may_be_emptied)
            {
                return Err(LEFT_BEHIND);
            }
            let in_log =
                (state.log.start_offset()..=state.log.end_offset()).contains(&wanted.fetch_offset);
            let counts = in_log && state.divergence(wanted).is_none();
            if let (Role::Leader(leader), true) = (&mut state.role, counts) {
                // A fetch from an abandoned connection can come late. The follower's session then
                // has to say again what it has said.
                let is_behind = |known: [i64; 3]| zip(report_in(wanted), known).any(|(a, b)| a < b);
                if leader.reported_by(node).is_some_and(is_behind) {
                    self.watchers.tell(Sight::Everything);
                }
                leader.record_fetch(node, epoch, wanted.fetch_offset, self.host.env.now())?;
                leader.record_start(node, wanted.log_start_offset);
                leader.record_clean_offset(node, wanted.klamm_clean_offset);
                if leader.propose_join(node, may_join_under) {
                    self.host.note_proposal(self.id);
                }
            }
            Ok(())
        })
    }

    pub fn plan_fetch(
        self: &Arc<Self>,
        wanted: &FetchPartition,
        fetcher: Fetcher,
        max_bytes: usize,
        at_least_one_batch: bool,
        image: &Image,
    ) -> Result<FetchAnswer, ErrorCode> {
        let state = self.state.lock();
        state.check_epoch(wanted.current_leader_epoch)?;
        let mut answer = FetchAnswer {
            high_watermark: state.high_watermark,
            stable_offset: state.stable_offset,
            log_start_offset: state.log.start_offset(),
            ..FetchAnswer::default()
        };
        match (&state.role, fetcher) {
            (Role::Leader(leader), Fetcher::Consumer { rack: Some(rack), .. }) => {
                answer.preferred_replica =
                    self.nearer_replica(leader, rack, wanted.fetch_offset, image);
                answer.diverging = state.divergence(wanted);
            }
            (Role::Leader(leader), Fetcher::Follower { node, .. })
                if !leader.has_follower(node) =>
            {
                return Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
            }
            (Role::Leader(_), _) => answer.diverging = state.divergence(wanted),
            (Role::Follower { is_in_isr: true, .. }, Fetcher::Consumer { rack: Some(_), .. }) => {}
            _ => return Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        }
        if answer.diverging.is_some() || answer.preferred_replica.is_some() {
            return Ok(answer);
        }
        if matches!(fetcher, Fetcher::Follower { .. })
            && wanted.fetch_offset < answer.log_start_offset
        {
            // With no room left in this response, the follower hears of it in a later one.
            if max_bytes > 0 || at_least_one_batch {
                let producers = state.log.producers_before_start();
                drop(state);
                answer.error_code = ErrorCode::OFFSET_OUT_OF_RANGE;
                answer.producers = self.producers_to_hand_on(producers)?;
            }
            return Ok(answer);
        }
        let below = match fetcher {
            Fetcher::Consumer { isolation, .. } => state.end_for(isolation),
            Fetcher::Follower { .. } => {
                answer.clean_everywhere = state.log.clean_everywhere();
                state.log.end_offset()
            }
        };
        match state.log.plan_read(wanted.fetch_offset, below, max_bytes, at_least_one_batch) {
            Ok(mut plan) => {
                if matches!(fetcher, Fetcher::Consumer { isolation: Isolation::ReadCommitted, .. })
                {
                    state.log.include_aborts(&mut plan);
                }
                answer.plan = Some(plan);
                let is_at_end = wanted.fetch_offset >= below;
                if let (Role::Leader(leader), Fetcher::Follower { node, .. }) =
                    (&state.role, fetcher)
                {
                    answer.is_level = is_at_end
                        && leader.assignment().isr.contains(&node)
                        && leader.reported_by(node) == Some(report_in(wanted));
                    answer.is_settled =
                        answer.is_level && wanted.high_watermark >= answer.high_watermark;
                } else {
                    answer.is_settled = is_at_end;
                }
            }
            Err(error) => answer.error_code = error.code(),
        }
        Ok(answer)
    }

    /// A follower that starts without them would store a retry twice. That is risked only if the
    /// last replica in sync has lost them for good, since no follower could start otherwise.
    fn producers_to_hand_on(
        self: &Arc<Self>,
        read: Result<Bytes, LogError>,
    ) -> Result<Option<Bytes>, ErrorCode> {
        read.map(Some).or_else(|error| {
            let code = self.read_failed(&error);
            let is_lost = matches!(error, LogError::Damaged { .. }) && self.status().is_leader;
            if is_lost { Ok(None) } else { Err(code) }
        })
    }

    fn nearer_replica(
        &self,
        leader: &Leader,
        rack: &str,
        offset: i64,
        image: &Image,
    ) -> Option<NodeId> {
        let config = &self.host.config;
        if !config.replication.rack_aware_reads || config.rack.as_deref() == Some(rack) {
            return None;
        }
        let is_near =
            |node: &NodeId| image.broker(*node).is_some_and(|it| it.rack.as_deref() == Some(rack));
        leader.read_replicas(offset).find(is_near)
    }

    /// Blocks on the disk. Also returns the aborted transactions, if the plan includes them.
    pub fn read(
        self: &Arc<Self>,
        plan: &ReadPlan,
    ) -> Result<(Bytes, Vec<AbortedTransaction>), ErrorCode> {
        let read = plan.read().and_then(|records| plan.aborted(&records).map(|it| (records, it)));
        read.map_err(|error| self.read_failed(&error))
    }

    /// What either way of reading would return, if that is at hand without the disk.
    pub fn read_cached(plan: &ReadPlan) -> Option<(Bytes, Vec<AbortedTransaction>)> {
        let records = plan.read_cached().filter(|records| end_if_empty(records).is_none());
        records.map(|records| (records, Vec::new()))
    }

    /// As [`Self::read`], but it goes on past a stretch that compaction has emptied. An answer with
    /// only empty batches makes librdkafka double its fetch size, and Sarama before 1.46 loop.
    pub fn read_for_consumer(
        self: &Arc<Self>,
        plan: &ReadPlan,
    ) -> Result<(Bytes, Vec<AbortedTransaction>), ErrorCode> {
        let mut read = self.read(plan)?;
        while let Some(offset) = end_if_empty(&read.0) {
            let further = self.state.lock().log.plan_further(plan, offset);
            match further.map_err(|error| error.code()).and_then(|plan| self.read(&plan)) {
                Ok(further) if !further.0.is_empty() => read = further,
                _ => break,
            }
        }
        Ok(read)
    }

    pub(super) fn read_failed(self: &Arc<Self>, error: &LogError) -> ErrorCode {
        if matches!(self.state.lock().role, Role::Removed) {
            return ErrorCode::NOT_LEADER_OR_FOLLOWER;
        }
        if !matches!(error, LogError::Raced) {
            error!("cannot read {}: {error}", self.name);
            self.update(|state| self.check_storage(state, error));
        }
        error.code()
    }

    /// Reads whole batches from `offset`, committed or not, if this broker leads in `epoch`.
    pub async fn read_as_leader(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        offset: i64,
        max_bytes: usize,
    ) -> Result<Bytes, ErrorCode> {
        let plan = {
            let state = self.state.lock();
            state.leader(epoch)?;
            state.log.plan_read(offset, state.log.end_offset(), max_bytes, true)
        };
        let (plan, partition) = (plan.map_err(|error| error.code())?, self.clone());
        self.host.env.blocking(move || partition.read(&plan)).await.map(|(records, _)| records)
    }

    pub fn start_offset(&self) -> i64 {
        self.state.lock().log.start_offset()
    }

    pub async fn find_offset(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        query: OffsetQuery,
        isolation: Isolation,
    ) -> Result<Option<TimestampedOffset>, ErrorCode> {
        let (plan, is_current) = {
            let state = self.state.lock();
            let is_current = state.leader(epoch)?.is_current(state.high_watermark);
            let (log, committed) = (&state.log, state.end_for(isolation));
            let bound = |offset, leader_epoch| {
                Ok(Some(TimestampedOffset { offset, timestamp: -1, leader_epoch }))
            };
            let plan: Result<SearchPlan, LogError> = match query {
                OffsetQuery::Tiered => return Ok(None),
                OffsetQuery::Earliest => {
                    let start = log.start_offset();
                    return bound(start, log.epoch_at(start).unwrap_or(state.leader_epoch));
                }
                OffsetQuery::Latest if is_current => return bound(committed, state.leader_epoch),
                OffsetQuery::Latest => return Err(ErrorCode::OFFSET_NOT_AVAILABLE),
                OffsetQuery::MaxTimestamp if is_current => log.plan_max_timestamp(committed),
                OffsetQuery::MaxTimestamp => return Err(ErrorCode::OFFSET_NOT_AVAILABLE),
                OffsetQuery::AtOrAfter(timestamp) => {
                    log.plan_offset_for_timestamp(timestamp, committed)
                }
            };
            (plan.map_err(|error| error.code())?, is_current)
        };
        match self.host.env.blocking(move || plan.find()).await {
            Ok(None) if !is_current => Err(ErrorCode::OFFSET_NOT_AVAILABLE),
            found => found.map_err(|error| self.read_failed(&error)),
        }
    }

    /// Where `wanted` ends in the leader's log. An epoch that has not begun ends nowhere.
    pub fn end_of_epoch(
        &self,
        current: LeaderEpoch,
        wanted: LeaderEpoch,
    ) -> Result<Option<EpochEnd>, ErrorCode> {
        let state = self.state.lock();
        state.leader(current)?;
        if wanted == state.leader_epoch {
            return Ok(Some(EpochEnd { epoch: wanted, end_offset: state.log.end_offset() }));
        }
        Ok((LeaderEpoch(0)..state.leader_epoch)
            .contains(&wanted)
            .then(|| state.end_of_epoch(wanted)))
    }
}

/// As [`Leader::reported_by`] gives it back.
fn report_in(wanted: &FetchPartition) -> [i64; 3] {
    [wanted.fetch_offset, wanted.log_start_offset.max(0), wanted.klamm_clean_offset]
}

/// The offset after some batches, if none of them has a record.
fn end_if_empty(read: &[u8]) -> Option<i64> {
    let mut headers = batches(read).flatten().map(|batch| *batch.header());
    headers.try_fold(None, |_, it| (it.record_count == 0).then(|| Some(it.next_offset())))?
}

impl State {
    fn end_for(&self, isolation: Isolation) -> i64 {
        match isolation {
            Isolation::ReadUncommitted => self.high_watermark,
            Isolation::ReadCommitted => self.stable_offset,
        }
    }

    fn divergence(&self, wanted: &FetchPartition) -> Option<EpochEnd> {
        // Whoever is behind the log's start begins again there, whatever it holds.
        if wanted.fetch_offset < self.log.start_offset() {
            return None;
        }
        let epoch = wanted.last_fetched_epoch;
        divergence(epoch, wanted.fetch_offset, self.end_of_epoch(epoch))
    }
}
