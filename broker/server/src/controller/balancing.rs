//! The slow parts of a rebalance, which run beside the controller's decisions: asking brokers for
//! the sizes of their replicas, and planning.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use klamm_metadata::{Image, Preview, Sizes};
use klamm_wire::messages::describe_log_dirs::{DescribableLogDirTopic, DescribeLogDirsRequest};
use klamm_wire::messages::rebalance::{
    AlterRebalanceRequest, AlterRebalanceResponse, DescribeRebalanceResponse, action,
};
use klamm_wire::{ErrorCode, Message, NodeId, PartitionId};
use tokio::time::sleep;
use tracing::{debug, info};

use super::ActiveController;
use crate::env::Address;
use crate::network::Peer;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const MEASURE_EVERY: Duration = Duration::from_millis(500);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// After a plan with no moves. If it is one that cannot be made, asking again at once is no use.
const EMPTY_PLAN_PAUSE: Duration = Duration::from_millis(500);

type Peers = BTreeMap<NodeId, Peer>;

impl ActiveController {
    pub(super) async fn keep_planning(&self) {
        loop {
            sleep(LOOK_EVERY).await;
            let Ok((_, Some(survey))) =
                self.consult(|controller, image, _| controller.survey(image))
            else {
                continue;
            };
            let sizes = self.sizes(&self.quorum.image(), None, &mut Peers::new()).await;
            let plan = self.env.blocking(move || survey.plan(&sizes)).await;
            let moves = plan.move_count();
            let _ = self.consult(|controller, _, _| controller.adopt(plan));
            if moves > 0 {
                info!("the rebalance has {moves} partition(s) to move");
            } else {
                sleep(EMPTY_PLAN_PAUSE).await;
            }
        }
    }

    pub(super) async fn keep_measuring(&self) {
        let (mut peers, mut idle_at) = (Peers::new(), None);
        loop {
            sleep(MEASURE_EVERY).await;
            let image = self.quorum.image();
            if idle_at == Some(image.version()) {
                continue;
            }
            let moving = moving_by_topic(&image);
            let sizes = if moving.is_empty() {
                peers.clear();
                idle_at = Some(image.version());
                Sizes::default()
            } else {
                self.sizes(&image, Some(moving), &mut peers).await
            };
            let now = self.env.now();
            let _ = self.consult(|controller, image, _| controller.note_sizes(image, &sizes, now));
        }
    }

    pub(super) async fn alter_rebalance(
        &self,
        request: AlterRebalanceRequest,
    ) -> Result<AlterRebalanceResponse, ErrorCode> {
        if request.action != action::PLAN {
            return self.execute(request, AlterRebalanceRequest::VERSIONS.max).await;
        }
        let _one_at_a_time = self.preview_turn.lock().await;
        let sizes = self.sizes(&self.quorum.image(), None, &mut Peers::new()).await;
        let preview = Preview { request, image: Image::clone(&self.quorum.image()), sizes };
        Ok(self.env.blocking(move || preview.respond()).await)
    }

    pub(super) fn describe_rebalance(&self) -> Result<DescribeRebalanceResponse, ErrorCode> {
        let (_, mut response) =
            self.consult(|controller, image, _| controller.describe_rebalance(image))?;
        let voters = self.quorum.voting_nodes();
        for broker in &mut response.brokers {
            broker.is_voter = voters.contains(&broker.id);
        }
        Ok(response)
    }

    /// Of the given partitions or of all, from the brokers that answer.
    async fn sizes(
        &self,
        image: &Image,
        topics: Option<Vec<DescribableLogDirTopic>>,
        peers: &mut Peers,
    ) -> Sizes {
        let (request, mut kept) = (&DescribeLogDirsRequest { topics }, std::mem::take(peers));
        let calls =
            image.brokers().filter(|broker| !broker.fenced).filter_map(|broker| {
                let endpoint = broker.endpoint(&self.inter_broker_listener)?;
                let address = Address { host: endpoint.host.clone(), port: endpoint.port };
                let mut peer = kept.remove(&broker.id).unwrap_or_else(|| Peer::new(&self.env));
                Some(async move {
                    (broker.id, peer.call(&address, request, ANSWER_TIMEOUT).await, peer)
                })
            });
        let mut sizes = Sizes::default();
        for (node, answer, peer) in join_all(calls).await {
            peers.insert(node, peer);
            let answer = answer.inspect_err(|error| debug!("no sizes from broker {node}: {error}"));
            for listed in answer.iter().flat_map(|it| &it.results).flat_map(|dir| &dir.topics) {
                let Some(topic) = image.topic_named(&listed.name) else { continue };
                for replica in &listed.partitions {
                    let id = PartitionId { topic: topic.id, index: replica.partition_index };
                    sizes.0.insert((id, node), replica.partition_size.try_into().unwrap_or(0));
                }
            }
        }
        sizes
    }
}

fn moving_by_topic(image: &Image) -> Vec<DescribableLogDirTopic> {
    let moving: Vec<_> = image.moving().map(|(id, _)| id).collect();
    let topics = moving.chunk_by(|a, b| a.topic == b.topic).filter_map(|ids| {
        let topic = image.topic(ids[0].topic)?.name.clone();
        Some(DescribableLogDirTopic { topic, partitions: ids.iter().map(|id| id.index).collect() })
    });
    topics.collect()
}
