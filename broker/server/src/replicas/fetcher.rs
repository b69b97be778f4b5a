//! One task for each leader and lane, which fetches every partition that this broker follows there.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use klamm_wire::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, ForgottenTopic, ReplicaState,
};
use klamm_wire::{ErrorCode, NodeId, PartitionId};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::follow::FollowError;
use super::followed::Followed;
use super::orders::{Lane, Orders};
use super::standing::Standing;
use super::throttle::Allowance;
use super::{Host, Partition};
use crate::api::fetch_session::CLOSING_EPOCH;
use crate::network::Peer;

/// On top of the long poll. It has to let a full response through a slow link.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE_AFTER_BAD_DATA: Duration = Duration::from_secs(1);
/// A connection that is silent for longer, while new orders wait, is given up.
const HURRIED_TIMEOUT: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(super) struct Fetchers(BTreeMap<(NodeId, Lane), watch::Sender<Arc<Orders>>>);

impl Fetchers {
    /// Starts, redirects and ends fetchers, so that they carry out exactly `wanted`.
    pub fn direct(&mut self, host: &Arc<Host>, wanted: BTreeMap<(NodeId, Lane), Arc<Orders>>) {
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

async fn run(
    host: Arc<Host>,
    leader: NodeId,
    lane: Lane,
    mut orders: watch::Receiver<Arc<Orders>>,
) {
    let mut peer = host.dialer.peer();
    let mut fetcher = Fetcher::new(&host, leader, lane, orders.borrow_and_update().clone());
    loop {
        let Some(round) = fetcher.next_round(&mut orders).await else { return };
        let (link, is_copying) = (fetcher.orders.link.clone(), !round.behind.is_empty());
        let (mut first, mut second, mut third) = (orders.clone(), orders.clone(), orders.clone());
        // New orders cut a long poll short, since a write may be waiting for this follower. A copy
        // waits only for the leader's throttle, which would be charged for an answer that is lost.
        let hurry = async |orders: &mut watch::Receiver<Arc<Orders>>| match is_copying {
            true => std::future::pending().await,
            false => drop(orders.changed().await),
        };
        let relinked = async {
            while first.changed().await.is_ok() && first.borrow_and_update().link == link {}
        };
        let given_up = async {
            hurry(&mut second).await;
            sleep(HURRIED_TIMEOUT).await;
        };
        let may_go_on = tokio::select! {
            biased;
            may_go_on = fetcher.fetch(round, &mut peer, hurry(&mut third)) => may_go_on,
            () = relinked => true,
            () = given_up => true,
        };
        if !may_go_on {
            let _ = timeout(host.config.replication.fetch_backoff, orders.clone().changed()).await;
        }
    }
}

pub(super) struct Fetcher<'a> {
    host: &'a Host,
    leader: NodeId,
    lane: Lane,
    orders: Arc<Orders>,
    ordered_at: Duration,
    followed: Followed,
    /// Only the main lane has a session. Every partition of a copy is busy anyway.
    standing: Standing,
    paused_until: BTreeMap<PartitionId, Duration>,
    /// In a lane that copies, the leader's high watermarks as last heard.
    committed: BTreeMap<PartitionId, i64>,
    /// What the last response held for the replicas that have caught up.
    uncharged_bytes: usize,
}

/// One request.
pub(super) struct Round {
    pub asked: Vec<(PartitionId, FetchPartition)>,
    pub forgotten: Vec<PartitionId>,
    /// With this request taken in. It is lost with the round, and the next one starts afresh.
    standing: Standing,
    /// Those that are still being copied.
    behind: BTreeSet<PartitionId>,
    allowance: Option<Allowance>,
    pub max_bytes: i32,
    max_wait: Duration,
}

impl Round {
    fn ask(&mut self, id: PartitionId, wanted: FetchPartition) {
        if self.standing.ask(id, &wanted) {
            self.asked.push((id, wanted));
        }
    }
}

impl<'a> Fetcher<'a> {
    pub fn new(host: &'a Host, leader: NodeId, lane: Lane, orders: Arc<Orders>) -> Self {
        let mut followed = Followed::default();
        followed.match_orders(&orders);
        Self {
            host,
            leader,
            lane,
            orders,
            ordered_at: host.env.now(),
            followed,
            standing: Standing::default(),
            paused_until: BTreeMap::new(),
            committed: BTreeMap::new(),
            uncharged_bytes: 0,
        }
    }

    fn redirect(&mut self, orders: Arc<Orders>) {
        if orders.link != self.orders.link {
            self.standing = Standing::default();
        }
        self.followed.match_orders(&orders);
        self.followed.changed().extend(std::mem::take(&mut self.paused_until).into_keys());
        self.committed.retain(|id, _| orders.partitions.contains_key(id));
        (self.orders, self.ordered_at) = (orders, self.host.env.now());
    }

    /// Waits until there is something to ask for, or no orders any more.
    async fn next_round(&mut self, orders: &mut watch::Receiver<Arc<Orders>>) -> Option<Round> {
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
            if !self.is_flushed(&round) {
                continue;
            }
            if !round.standing.is_empty() {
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
    pub async fn flush(&mut self) {
        let ids = match self.standing.is_open() {
            true => self.followed.changed().iter().copied().collect(),
            false => self.followed.in_turn(),
        };
        let partitions = ids.into_iter().filter_map(|id| self.followed.get(id));
        join_all(partitions.filter(|it| self.needs_flush(it)).map(Partition::flush)).await;
    }

    fn needs_flush(&self, partition: &Partition) -> bool {
        match self.lane {
            Lane::Main => partition.flush_is_due(),
            Lane::Copy(_) => partition.has_unsynced_records(),
        }
    }

    /// The lane that a partition has just left may have appended to it since the flush.
    pub fn is_flushed(&self, round: &Round) -> bool {
        let mut asked = round.asked.iter().filter_map(|(id, _)| self.followed.get(*id));
        !asked.any(|partition| self.needs_flush(partition))
    }

    pub fn plan(&mut self) -> Round {
        let (now, settings) = (self.host.env.now(), &self.host.config.replication);
        let resumed = self.paused_until.extract_if(.., |_, until| *until <= now);
        self.followed.changed().extend(resumed.map(|(id, _)| id));
        let resumes = self.paused_until.values().map(|until| *until - now);
        let (max_wait, mut copies) = (resumes.fold(settings.fetch_wait_max, Duration::min), vec![]);
        let changed = std::mem::take(self.followed.changed());
        let ids =
            if self.standing.is_open() { Vec::from_iter(changed) } else { self.followed.in_turn() };
        let mut round = Round {
            asked: Vec::new(),
            forgotten: Vec::new(),
            standing: std::mem::take(&mut self.standing),
            behind: BTreeSet::new(),
            allowance: None,
            max_bytes: settings.fetch_response_max_bytes,
            max_wait,
        };
        for id in ids {
            let partition = self.followed.get(id).filter(|_| !self.paused_until.contains_key(&id));
            match partition.and_then(|it| it.next_fetch(self.leader)) {
                Some(wanted) if self.is_behind(id, &wanted) => copies.push((id, wanted)),
                Some(wanted) => round.ask(id, wanted),
                None => round.forgotten.extend(round.standing.forget(id).then_some(id)),
            }
        }
        self.add_copies(&mut round, copies);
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
            round.ask(id, wanted);
        }
    }

    /// False if it has failed, and the next attempt should wait.
    async fn fetch(
        &mut self,
        round: Round,
        peer: &mut Peer,
        hurry: impl Future<Output = ()>,
    ) -> bool {
        let (request, limit) = (self.request(&round), round.max_wait + RESPONSE_TIMEOUT);
        match peer.call_hurried(&self.orders.link.address, &request, limit, hurry).await {
            Ok(response) if response.error_code.is_ok() => {
                self.take(round, response).await;
                true
            }
            Ok(FetchResponse { error_code: ErrorCode::FETCH_SESSION_ID_NOT_FOUND, .. }) => {
                round.standing.is_open()
            }
            Ok(response) => {
                warn!("broker {} refuses to be fetched from: {}", self.leader, response.error_code);
                false
            }
            Err(error) => {
                debug!("cannot fetch from broker {}: {error}", self.leader);
                false
            }
        }
    }

    fn request(&self, round: &Round) -> FetchRequest {
        let runs = round.asked.chunk_by(|(a, _), (b, _)| a.topic == b.topic);
        let topics = runs.map(|run| FetchTopic {
            topic_id: run[0].0.topic,
            partitions: run.iter().map(|(_, partition)| partition.clone()).collect(),
            ..FetchTopic::default()
        });
        let forgotten =
            round.forgotten.chunk_by(|a, b| a.topic == b.topic).map(|run| ForgottenTopic {
                topic_id: run[0].topic,
                partitions: run.iter().map(|id| id.index).collect(),
                ..ForgottenTopic::default()
            });
        FetchRequest {
            session_id: round.standing.session_id,
            session_epoch: if self.lane == Lane::Main {
                round.standing.epoch
            } else {
                CLOSING_EPOCH
            },
            forgotten_topics_data: forgotten.collect(),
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
        let mut answered = BTreeSet::new();
        for (id, data) in answers.into_iter().filter(|(id, _)| answered.insert(*id)) {
            let (Some(asked), Some(partition)) = (round.standing.get(id), self.followed.get(id))
            else {
                continue;
            };
            let pause = match partition.take_fetched(asked, &data).await {
                Ok(()) => {
                    if data.records.is_some_and(|records| !records.is_empty()) {
                        self.followed.send_to_back(id);
                    }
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
        self.followed.changed().extend(answered);
        self.standing = round.standing.answered(response.session_id);
    }

    /// A leader's error most often means that it is a moment behind with the metadata. So the
    /// pause starts short with new orders, and doubles.
    fn pause_for_metadata(&self) -> Duration {
        let waited = self.host.env.now() - self.ordered_at;
        waited.max(SHORTEST_PAUSE).min(self.host.config.replication.fetch_backoff)
    }
}
