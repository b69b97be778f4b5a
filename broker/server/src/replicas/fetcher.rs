//! One task for each leader, which fetches every partition that this broker follows it in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use klamm_wire::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, ReplicaState,
};
use klamm_wire::{BrokerEpoch, LeaderEpoch, NodeId, PartitionId};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{debug, warn};

use super::follow::FollowError;
use super::{Host, Partition};
use crate::env::Address;
use crate::network::Peer;

/// On top of the long poll. It has to let a full response through a slow link.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE_AFTER_BAD_DATA: Duration = Duration::from_secs(1);

/// What one fetcher is to do.
#[derive(Clone)]
pub(super) struct Orders {
    pub address: Address,
    pub leader_registration: BrokerEpoch,
    pub own_registration: BrokerEpoch,
    pub partitions: BTreeMap<PartitionId, (LeaderEpoch, Arc<Partition>)>,
}

impl Orders {
    fn same_as(&self, other: &Self) -> bool {
        let epochs = |orders: &Self| {
            orders.partitions.iter().map(|(id, it)| (*id, it.0)).collect::<Vec<_>>()
        };
        (&self.address, self.leader_registration, self.own_registration)
            == (&other.address, other.leader_registration, other.own_registration)
            && epochs(self) == epochs(other)
    }
}

#[derive(Default)]
pub(super) struct Fetchers(BTreeMap<NodeId, watch::Sender<Orders>>);

impl Fetchers {
    /// Starts, redirects and ends fetchers, so that they carry out exactly `wanted`.
    pub fn direct(&mut self, host: &Arc<Host>, wanted: BTreeMap<NodeId, Orders>) {
        self.0.retain(|leader, _| wanted.contains_key(leader));
        for (leader, orders) in wanted {
            match self.0.get(&leader) {
                Some(running) if running.borrow().same_as(&orders) => {}
                Some(running) => drop(running.send_replace(orders)),
                None => {
                    let (sender, receiver) = watch::channel(orders);
                    host.env.spawn(run(host.clone(), leader, receiver));
                    self.0.insert(leader, sender);
                }
            }
        }
    }
}

async fn run(host: Arc<Host>, leader: NodeId, mut orders: watch::Receiver<Orders>) {
    let mut peer = Peer::new(&host.env);
    loop {
        let mut fetcher = Fetcher::new(&host, leader, orders.borrow_and_update().clone());
        // New orders cut a long poll short, since a write may be waiting for this follower.
        tokio::select! {
            biased;
            changed = orders.changed() => if changed.is_err() { return },
            () = async { loop { fetcher.fetch_once(&mut peer).await } } => {}
        }
    }
}

struct Fetcher<'a> {
    host: &'a Host,
    leader: NodeId,
    orders: Orders,
    /// Those that got data go to the back, so that a busy partition cannot starve the others.
    queue: Vec<Arc<Partition>>,
    paused_until: BTreeMap<PartitionId, Duration>,
}

impl<'a> Fetcher<'a> {
    fn new(host: &'a Host, leader: NodeId, orders: Orders) -> Self {
        let queue = orders.partitions.values().map(|(_, partition)| partition.clone()).collect();
        Self { host, leader, orders, queue, paused_until: BTreeMap::new() }
    }

    async fn fetch_once(&mut self, peer: &mut Peer) {
        let (now, settings) = (self.host.env.now(), &self.host.config.replication);
        self.paused_until.retain(|_, until| *until > now);
        let next_resume = self.paused_until.values().map(|until| *until - now).min();
        let max_wait =
            next_resume.map_or(settings.fetch_wait_max, |it| it.min(settings.fetch_wait_max));

        // A fetch tells the leader that everything before its offset is stored.
        join_all(self.queue.iter().filter(|it| it.flush_is_due()).map(Partition::flush)).await;
        let asked: Vec<(PartitionId, FetchPartition)> = (self.queue.iter())
            .filter(|partition| !self.paused_until.contains_key(&partition.id))
            .filter_map(|partition| Some((partition.id, partition.next_fetch(self.leader)?)))
            .collect();
        if asked.is_empty() {
            return sleep(max_wait.max(Duration::from_millis(1))).await;
        }
        let request = self.request(&asked, max_wait);
        match peer.call(&self.orders.address, &request, max_wait + RESPONSE_TIMEOUT).await {
            Ok(response) if response.error_code.is_ok() => {
                return self.take(asked.into_iter().collect(), response).await;
            }
            Ok(response) => {
                warn!("broker {} refuses to be fetched from: {}", self.leader, response.error_code)
            }
            Err(error) => debug!("cannot fetch from broker {}: {error}", self.leader),
        }
        sleep(settings.fetch_backoff).await;
    }

    fn request(&self, asked: &[(PartitionId, FetchPartition)], max_wait: Duration) -> FetchRequest {
        let topics = asked.chunk_by(|(a, _), (b, _)| a.topic == b.topic).map(|run| FetchTopic {
            topic_id: run[0].0.topic,
            partitions: run.iter().map(|(_, partition)| partition.clone()).collect(),
            ..FetchTopic::default()
        });
        let config = &self.host.config;
        FetchRequest {
            replica_state: ReplicaState {
                replica_id: config.node_id,
                replica_epoch: self.orders.own_registration,
            },
            max_wait_ms: max_wait.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX),
            min_bytes: 1,
            max_bytes: config.replication.fetch_response_max_bytes,
            topics: topics.collect(),
            ..FetchRequest::default()
        }
    }

    async fn take(
        &mut self,
        mut asked: BTreeMap<PartitionId, FetchPartition>,
        response: FetchResponse,
    ) {
        let mut served = Vec::new();
        let topics = response.responses.into_iter();
        let answers: Vec<_> = topics
            .flat_map(|it| it.partitions.into_iter().map(move |data| (it.topic_id, data)))
            .collect();
        for (topic, data) in answers {
            let id = PartitionId { topic, index: data.partition_index };
            let (Some(asked), Some((_, partition))) =
                (asked.remove(&id), self.orders.partitions.get(&id))
            else {
                continue;
            };
            let pause = match partition.take_fetched(&asked, &data).await {
                Ok(()) => {
                    served.extend(data.records.iter().filter(|it| !it.is_empty()).map(|_| id));
                    continue;
                }
                // Most often one side has not seen the newest metadata yet.
                Err(FollowError::Leader(_)) => self.host.config.replication.fetch_backoff,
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
}
