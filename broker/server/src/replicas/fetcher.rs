//! One task for each leader and lane, which fetches every partition that this broker follows there.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use klamm_wire::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, ReplicaState,
};
use klamm_wire::{NodeId, PartitionId};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::follow::FollowError;
use super::orders::{Lane, Orders};
use super::throttle::Allowance;
use super::{Host, Partition};
use crate::network::Peer;

/// On top of the long poll. It has to let a full response through a slow link.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE_AFTER_BAD_DATA: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Fetchers(BTreeMap<(NodeId, Lane), watch::Sender<Orders>>);

impl Fetchers {
    /// Starts, redirects and ends fetchers, so that they carry out exactly `wanted`.
    pub fn direct(&mut self, host: &Arc<Host>, wanted: BTreeMap<(NodeId, Lane), Orders>) {
        self.0.retain(|key, _| wanted.contains_key(key));
        for ((leader, lane), orders) in wanted {
            match self.0.get(&(leader, lane)) {
                Some(running) if running.borrow().same_as(&orders) => {}
                Some(running) => drop(running.send_replace(orders)),
                None => {
                    let (sender, receiver) = watch::channel(orders);
                    host.env.spawn(run(host.clone(), leader, lane, receiver));
                    self.0.insert((leader, lane), sender);
                }
            }
        }
    }
}

async fn run(host: Arc<Host>, leader: NodeId, lane: Lane, mut orders: watch::Receiver<Orders>) {
    let mut peer = host.dialer.peer();
    let mut fetcher = Fetcher::new(&host, leader, lane, orders.borrow_and_update().clone());
    loop {
        let Some(round) = fetcher.next_round(&mut orders).await else { return };
        let (link, is_copying) = (fetcher.orders.link.clone(), !round.behind.is_empty());
        // New orders cut a long poll short, since a write may be waiting for this follower. A copy
        // waits only for the leader's throttle, which would be charged for an answer that is lost.
        let is_urgent = |new: &Orders| !is_copying || new.link != link;
        let mut watcher = orders.clone();
        let interruption = async {
            while watcher.changed().await.is_ok() && !is_urgent(&watcher.borrow_and_update()) {}
        };
        tokio::select! {
            biased;
            () = interruption => {}
            () = fetcher.fetch(round, &mut peer) => {}
        }
    }
}

pub(super) struct Fetcher<'a> {
    host: &'a Host,
    leader: NodeId,
    lane: Lane,
    orders: Orders,
    ordered_at: Duration,
    /// Those that got data go to the back, so that a busy partition cannot starve the others.
    queue: Vec<Arc<Partition>>,
    paused_until: BTreeMap<PartitionId, Duration>,
    /// In a lane that copies, the leader's high watermarks as last heard.
    committed: BTreeMap<PartitionId, i64>,
    /// What the last response held for the replicas that have caught up.
    uncharged_bytes: usize,
}

/// One request.
pub(super) struct Round {
    pub asked: Vec<(PartitionId, FetchPartition)>,
    /// Those of them that are still being copied.
    behind: BTreeSet<PartitionId>,
    allowance: Option<Allowance>,
    pub max_bytes: i32,
    max_wait: Duration,
}

impl<'a> Fetcher<'a> {
    pub fn new(host: &'a Host, leader: NodeId, lane: Lane, orders: Orders) -> Self {
        Self {
            host,
            leader,
            lane,
            queue: orders.partitions.values().map(|(_, partition)| partition.clone()).collect(),
            orders,
            ordered_at: host.env.now(),
            paused_until: BTreeMap::new(),
            committed: BTreeMap::new(),
            uncharged_bytes: 0,
        }
    }

    /// Partitions that stay keep their turns, and new ones go first.
    fn redirect(&mut self, orders: Orders) {
        let turns: BTreeMap<_, _> = self.queue.iter().map(|it| it.id).zip(0_usize..).collect();
        let mut committed = std::mem::take(&mut self.committed);
        committed.retain(|id, _| orders.partitions.contains_key(id));
        *self = Self { committed, ..Self::new(self.host, self.leader, self.lane, orders) };
        self.queue.sort_by_key(|partition| turns.get(&partition.id));
    }

    /// Waits until there is something to ask for, or no orders any more.
    async fn next_round(&mut self, orders: &mut watch::Receiver<Orders>) -> Option<Round> {
        let mut throttle = self.host.inbound.subscribe();
        loop {
            if orders.has_changed().ok()? {
                self.redirect(orders.borrow_and_update().clone());
            }
            let mut watcher = orders.clone();
            let mut new_orders = pin!(watcher.changed());
            tokio::select! {
                biased;
                _ = &mut new_orders => continue,
                () = self.flush() => {}
            }
            throttle.mark_unchanged();
            let round = self.plan();
            if !round.asked.is_empty() {
                return Some(round);
            }
            let pause = round.max_wait.max(Duration::from_millis(1));
            tokio::select! {
                biased;
                _ = new_orders => {}
                _ = timeout(pause, throttle.changed()) => {}
            }
        }
    }

    /// A fetch tells the leader that everything before its offset is stored. A copy's fetch can end
    /// its move and so delete a replica that had long been on disk, so a copy is always synced.
    pub async fn flush(&self) {
        let is_due = |it: &&Arc<Partition>| match self.lane {
            Lane::Main => it.flush_is_due(),
            Lane::Copy(_) => it.has_unsynced_records(),
        };
        join_all(self.queue.iter().filter(is_due).map(Partition::flush)).await;
    }

    pub fn plan(&mut self) -> Round {
        let (now, settings) = (self.host.env.now(), &self.host.config.replication);
        self.paused_until.retain(|_, until| *until > now);
        let resumes = self.paused_until.values().map(|until| *until - now);
        let max_wait = resumes.fold(settings.fetch_wait_max, Duration::min);
        let (behind, asked) = (self.queue.iter())
            .filter(|partition| !self.paused_until.contains_key(&partition.id))
            .filter_map(|partition| Some((partition.id, partition.next_fetch(self.leader)?)))
            .partition(|(id, wanted)| self.is_behind(*id, wanted));
        let max_bytes = settings.fetch_response_max_bytes;
        let mut round =
            Round { asked, behind: BTreeSet::new(), allowance: None, max_bytes, max_wait };
        self.add_copies(&mut round, behind);
        round
    }

    /// A replica that has all that is committed may be about to join the ISR, and then writes wait
    /// for it. So it is not throttled.
    fn is_behind(&self, id: PartitionId, wanted: &FetchPartition) -> bool {
        self.lane != Lane::Main
            && self.committed.get(&id).is_none_or(|&it| wanted.fetch_offset < it)
    }

    fn add_copies(&self, round: &mut Round, copies: Vec<(PartitionId, FetchPartition)>) {
        if let Lane::Copy(Some(quota)) = self.lane
            && !copies.is_empty()
        {
            let limits = copies.iter().map(|(_, wanted)| wanted.partition_max_bytes);
            let most = limits.fold(0, i32::saturating_add).min(round.max_bytes);
            match self.host.inbound.claim(quota, self.leader, most.try_into().unwrap_or(0)) {
                Ok(allowance) => {
                    // Those that have caught up come first, and get room to grow on top.
                    let extra = if round.asked.is_empty() { 0 } else { self.uncharged_bytes * 2 };
                    let bytes = i32::try_from(allowance.bytes() + extra).unwrap_or(i32::MAX);
                    round.max_bytes = round.max_bytes.min(bytes);
                    round.allowance = Some(allowance);
                }
                Err(retry_at) => {
                    round.max_wait = round.max_wait.min(retry_at - Instant::now());
                    return;
                }
            }
        }
        for (id, mut wanted) in copies {
            // Any high watermark is news then, so the leader names its own at once.
            if !self.committed.contains_key(&id) {
                wanted.high_watermark = -1;
            }
            round.behind.insert(id);
            round.asked.push((id, wanted));
        }
    }

    async fn fetch(&mut self, round: Round, peer: &mut Peer) {
        let (request, limit) = (self.request(&round), round.max_wait + RESPONSE_TIMEOUT);
        match peer.call(&self.orders.link.address, &request, limit).await {
            Ok(response) if response.error_code.is_ok() => return self.take(round, response).await,
            Ok(response) => {
                warn!("broker {} refuses to be fetched from: {}", self.leader, response.error_code)
            }
            Err(error) => debug!("cannot fetch from broker {}: {error}", self.leader),
        }
        drop(round);
        sleep(self.host.config.replication.fetch_backoff).await;
    }

    fn request(&self, round: &Round) -> FetchRequest {
        let runs = round.asked.chunk_by(|(a, _), (b, _)| a.topic == b.topic);
        let topics = runs.map(|run| FetchTopic {
            topic_id: run[0].0.topic,
            partitions: run.iter().map(|(_, partition)| partition.clone()).collect(),
            ..FetchTopic::default()
        });
        FetchRequest {
            replica_state: ReplicaState {
                replica_id: self.host.config.node_id,
                replica_epoch: self.orders.link.own_registration,
            },
            max_wait_ms: round.max_wait.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX),
            min_bytes: 1,
            max_bytes: round.max_bytes,
            topics: topics.collect(),
            ..FetchRequest::default()
        }
    }

    pub async fn take(&mut self, round: Round, response: FetchResponse) {
        let mut answers = Vec::new();
        for topic in response.responses {
            let id = |index| PartitionId { topic: topic.topic_id, index };
            answers.extend(topic.partitions.into_iter().map(|it| (id(it.partition_index), it)));
        }
        let bytes = |is_behind| {
            let own = answers.iter().filter(|(id, _)| round.behind.contains(id) == is_behind);
            own.flat_map(|(_, data)| &data.records).map(|records| records.len()).sum()
        };
        self.uncharged_bytes = bytes(false);
        if let Some(mut allowance) = round.allowance {
            allowance.spend(bytes(true));
        }
        let (mut asked, mut served) = (BTreeMap::from_iter(round.asked), Vec::new());
        for (id, data) in answers {
            let (Some(asked), Some((_, partition))) =
                (asked.remove(&id), self.orders.partitions.get(&id))
            else {
                continue;
            };
            let pause = match partition.take_fetched(&asked, &data).await {
                Ok(()) => {
                    served.extend(data.records.iter().filter(|it| !it.is_empty()).map(|_| id));
                    if self.lane != Lane::Main {
                        self.committed.insert(id, data.high_watermark);
                    }
                    continue;
                }
                Err(FollowError::Leader(_)) => self.pause_for_metadata(),
                Err(error) => {
                    warn!("cannot copy {} from broker {}: {error}", partition.name, self.leader);
                    PAUSE_AFTER_BAD_DATA
                }
            };
            self.paused_until.insert(id, self.host.env.now() + pause);
        }
        served.sort_unstable();
        self.queue.sort_by_key(|partition| served.binary_search(&partition.id).is_ok());
    }

    /// A leader's error most often means that it is a moment behind with the metadata. So the
    /// pause starts short with new orders, and doubles.
    fn pause_for_metadata(&self) -> Duration {
        let waited = self.host.env.now() - self.ordered_at;
        waited.max(SHORTEST_PAUSE).min(self.host.config.replication.fetch_backoff)
    }
}
