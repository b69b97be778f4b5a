//! Shares the bytes of one fetch response out among its partitions, throttled ones last.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_metadata::Image;
use klamm_wire::messages::fetch::{FetchPartition, PartitionData};
use klamm_wire::{ErrorCode, NodeId, TopicId};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::replicas::{Allowance, FetchAnswer, Fetcher, Partition, Quota, Replicas, Throttle};

/// One partition of the request.
pub(crate) struct Target {
    pub topic: TopicId,
    pub wanted: FetchPartition,
    pub replica: Result<Arc<Partition>, ErrorCode>,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// One for each target.
    pub answers: Vec<FetchAnswer>,
    /// About how many bytes they yield.
    bytes: usize,
    /// The fetcher should hear this at once, with or without records.
    has_news: bool,
    /// A follower in sync lacks a high watermark, which can wait a moment for records to go with.
    owes_high_watermark: bool,
    /// The targets that are throttled, by position.
    throttled: BTreeMap<usize, Quota>,
    allowances: Vec<Allowance>,
    /// When to ask again for an allowance that was refused, and what may bring that forward.
    retry: Option<(Instant, watch::Receiver<()>)>,
}

impl Plan {
    pub fn make(
        replicas: &Replicas,
        targets: &[Target],
        fetcher: Fetcher,
        max_bytes: usize,
        image: &Image,
    ) -> Self {
        let mut plan = Self::default();
        let follower = match fetcher {
            Fetcher::Follower { node, .. } => Some(node),
            Fetcher::Consumer { .. } => None,
        };
        // From before any replica is found to be throttled, since the next image may free it.
        let changes = follower.map(|_| replicas.outbound_throttle().subscribe());
        for (position, target) in targets.iter().enumerate() {
            let quota = follower.and_then(|node| target.replica.as_ref().ok()?.quota_for(node));
            plan.throttled.extend(quota.map(|quota| (position, quota)));
            // The first batch is returned whatever its size, or the fetcher could never get past it.
            let (room, is_first) = match quota {
                None => (max_bytes.saturating_sub(plan.bytes), plan.bytes == 0),
                Some(_) => (0, false),
            };
            let answer = target.plan(fetcher, room, is_first, image);
            // A throttled follower never has the high watermark, but may ask to be told it.
            let knows = target.wanted.high_watermark;
            let awaits_high_watermark = follower.is_some() && (quota.is_none() || knows < 0);
            let is_owed = awaits_high_watermark && answer.high_watermark > knows;
            plan.owes_high_watermark |= is_owed;
            plan.has_news |= is_news(&answer) || (is_owed && !answer.is_level);
            plan.bytes += bytes_of(&answer);
            plan.answers.push(answer);
        }
        if let (Some(node), Some(changes)) = (follower, changes) {
            let request = Throttled { targets, fetcher, node, max_bytes, image };
            let retries = [Quota::Rebalance, Quota::Settings].into_iter().filter_map(|quota| {
                request.plan(&mut plan, replicas.outbound_throttle(), quota).err()
            });
            plan.retry = retries.min().map(|time| (time, changes));
        }
        plan
    }

    pub fn without_records(mut self) -> Self {
        self.answers.iter_mut().for_each(|answer| answer.plan = None);
        Self { bytes: 0, ..self }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether to answer now. Tokens are not held while a fetch waits.
    pub fn is_due(&self, min_bytes: usize) -> bool {
        self.has_news || self.bytes >= min_bytes || !self.allowances.is_empty()
    }

    pub fn owes_high_watermark(&self) -> bool {
        self.owes_high_watermark
    }

    /// Returns when tokens that this plan lacked may be there.
    pub async fn tokens(&mut self) {
        match &mut self.retry {
            Some((time, changes)) => drop(timeout_at(*time, changes.changed()).await),
            None => std::future::pending().await,
        }
    }

    pub fn is_throttled(&self, position: usize) -> bool {
        self.throttled.contains_key(&position)
    }

    /// Charges the throttles with what the response really holds.
    pub fn charge(self, response: &[PartitionData]) {
        for mut allowance in self.allowances {
            let own = self.throttled.iter().filter(|(_, quota)| **quota == allowance.quota);
            let records = own.filter_map(|(&position, _)| response.get(position)?.records.as_ref());
            let bytes = records.map(|it| it.len()).sum();
            allowance.spend(bytes);
        }
    }
}

/// A follower's request, as far as its throttled partitions need it.
struct Throttled<'a> {
    targets: &'a [Target],
    fetcher: Fetcher<'a>,
    node: NodeId,
    max_bytes: usize,
    image: &'a Image,
}

impl Throttled<'_> {
    /// Gives the partitions under `quota` their records, or says when that may be possible.
    fn plan(&self, plan: &mut Plan, throttle: &Arc<Throttle>, quota: Quota) -> Result<(), Instant> {
        let own = plan.throttled.iter().filter(|(_, it)| **it == quota).map(|(&at, _)| at);
        let own: Vec<usize> = own.filter(|&at| !is_news(&plan.answers[at])).collect();
        let room = self.max_bytes.saturating_sub(plan.bytes);
        if own.is_empty() || (room == 0 && plan.bytes > 0) {
            return Ok(());
        }
        let limits = own.iter().map(|&at| size(self.targets[at].wanted.partition_max_bytes));
        let most = limits.fold(0, usize::saturating_add).min(room);
        let allowance = throttle.claim(quota, self.node, most)?;
        let mut planned = 0;
        for at in own {
            let room = allowance.bytes().saturating_sub(planned);
            plan.answers[at] = self.targets[at].plan(self.fetcher, room, planned == 0, self.image);
            planned += bytes_of(&plan.answers[at]);
        }
        plan.bytes += planned;
        plan.allowances.push(allowance);
        Ok(())
    }
}

impl Target {
    fn plan(&self, fetcher: Fetcher, room: usize, is_first: bool, image: &Image) -> FetchAnswer {
        let limit = size(self.wanted.partition_max_bytes).min(room);
        let replica = self.replica.as_ref().map_err(|code| *code);
        let answer =
            replica.and_then(|it| it.plan_fetch(&self.wanted, fetcher, limit, is_first, image));
        answer.unwrap_or_else(FetchAnswer::error)
    }
}

fn is_news(answer: &FetchAnswer) -> bool {
    !answer.error_code.is_ok() || answer.diverging.is_some() || answer.preferred_replica.is_some()
}

fn bytes_of(answer: &FetchAnswer) -> usize {
    answer.plan.as_ref().map_or(0, |plan| plan.estimated_bytes())
        + answer.producers.as_ref().map_or(0, |producers| producers.len())
}

pub(super) fn size(bytes: i32) -> usize {
    bytes.try_into().unwrap_or(0)
}
