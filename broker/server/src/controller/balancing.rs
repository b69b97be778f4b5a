//! The slow parts of a rebalance, which run beside the controller's decisions: asking brokers for
//! the sizes of their replicas, and planning.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use klamm_metadata::{Image, Preview, Sizes};
use klamm_wire::messages::describe_log_dirs::{
    DescribableLogDirTopic, DescribeLogDirsRequest, DescribeLogDirsResponse,
};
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
type Questions = BTreeMap<NodeId, DescribeLogDirsRequest>;

impl ActiveController {
    pub(super) async fn keep_planning(&self) {
        loop {
            sleep(LOOK_EVERY).await;
            let Ok((_, Some(survey))) =
                self.consult(|controller, image, _| controller.survey(image))
            else {
                continue;
            };
            let sizes = self.all_sizes().await;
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
            if image.moving().next().is_none() {
                idle_at = Some(image.version());
            }
            let sizes = self.sizes(&image, copies_by_broker(&image), &mut peers).await;
            let now = self.env.now();
            let _ = self.consult(|controller, image, _| controller.note_sizes(image, &sizes, now));
        }
    }

    pub(super) async fn alter_rebalance(
        &self,
        request: AlterRebalanceRequest,
    ) -> Result<AlterRebalanceResponse, ErrorCode> {
        let drained = request.drain.as_ref().filter(|_| request.action != action::THROTTLE);
        if drained.is_some_and(|nodes| !self.quorum.has_a_voter_beside(nodes)) {
            return Ok(AlterRebalanceResponse {
                error_code: ErrorCode::INVALID_REQUEST,
                error_message: Some(
                    "At least one node with the controller role has to stay.".into(),
                ),
                moves: Vec::new(),
            });
        }
        if request.action != action::PLAN {
            return self.execute(request, AlterRebalanceRequest::VERSIONS.max).await;
        }
        let _one_at_a_time = self.preview_turn.lock().await;
        let sizes = self.all_sizes().await;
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
        let holdout = response.brokers.iter().find(|it| it.is_draining && it.is_voter);
        if let Some(broker) = holdout.filter(|_| !response.is_running) {
            response.is_running = true;
            response.obstacle = Some(format!(
                "broker {} keeps its vote until a majority and any successor are up",
                broker.id
            ));
        }
        Ok(response)
    }

    async fn all_sizes(&self) -> Sizes {
        let image = self.quorum.image();
        let everything = image.brokers().map(|it| (it.id, DescribeLogDirsRequest { topics: None }));
        self.sizes(&image, everything.collect(), &mut Peers::new()).await
    }

    /// From the brokers that answer.
    async fn sizes(&self, image: &Arc<Image>, questions: Questions, peers: &mut Peers) -> Sizes {
        let mut kept = std::mem::take(peers);
        let calls = questions.into_iter().filter_map(|(node, request)| {
            let broker = image.broker(node).filter(|broker| !broker.fenced)?;
            let endpoint = broker.endpoint(&self.inter_broker_listener)?;
            let address = Address { host: endpoint.host.clone(), port: endpoint.port };
            let mut peer = kept.remove(&node).unwrap_or_else(|| self.quorum.dialers.brokers.peer());
            Some(async move { (node, peer.call(&address, &request, ANSWER_TIMEOUT).await, peer) })
        });
        let mut answers = Vec::new();
        for (node, answer, peer) in join_all(calls).await {
            peers.insert(node, peer);
            match answer {
                Ok(answer) => answers.push((node, answer)),
                Err(error) => debug!("no sizes from broker {node}: {error}"),
            }
        }
        if answers.is_empty() {
            return Sizes::default();
        }
        let image = image.clone();
        self.env.blocking(move || gather(&image, &answers)).await
    }
}

fn gather(image: &Image, answers: &[(NodeId, DescribeLogDirsResponse)]) -> Sizes {
    let mut sizes = Sizes::default();
    for (node, answer) in answers {
        for listed in answer.results.iter().flat_map(|dir| &dir.topics) {
            let Some(topic) = image.topic_named(&listed.name) else { continue };
            for replica in &listed.partitions {
                let id = PartitionId { topic: topic.id, index: replica.partition_index };
                sizes.0.insert((id, *node), replica.partition_size.try_into().unwrap_or(0));
            }
        }
    }
    sizes
}

/// Asks each broker about the moving partitions that it leads or receives.
fn copies_by_broker(image: &Image) -> Questions {
    let mut questions = Questions::new();
    for (id, partition) in image.moving() {
        let Some(topic) = image.topic(id.topic) else { continue };
        for node in partition.adding().chain(partition.leader) {
            let topics = questions.entry(node).or_default().topics.get_or_insert_default();
            match topics.last_mut() {
                Some(last) if last.topic == topic.name => last.partitions.push(id.index),
                _ => topics.push(DescribableLogDirTopic {
                    topic: topic.name.clone(),
                    partitions: vec![id.index],
                }),
            }
        }
    }
    questions
}
