//! Moves replicas: one partition at a time as Kafka's tool does, and through the rebalance.

use std::collections::BTreeSet;

use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use klamm_wire::messages::rebalance::{
    AlterRebalanceRequest, DescribeRebalanceRequest, TopicFactor, WantedMove, action, throttle,
};
use klamm_wire::{NodeId, PartitionId};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::Client;
use super::admin::{BROKER_RESOURCE, TOPIC_RESOURCE, ask, set};
use crate::clock::ms;
use crate::plan::pick;

/// With one replica, the fault budget would lose data.
const LEAST_FACTOR: usize = 2;
/// Bytes a second: slower than the producers, a few seconds for a move, and a fraction of one.
const RATES: [i64; 3] = [1024, 16_000, FINAL_RATE];
const FINAL_RATE: i64 = 100_000;
const SIDES: [&str; 2] = ["leader", "follower"];

struct Mover {
    client: Client,
    /// The last partition that it moved, and the next that it may retarget or take back.
    last: Option<PartitionId>,
}

/// Leaves its last moves running.
pub async fn shuffle(client: Client) {
    let mut mover = Mover { client, last: None };
    let pace = ms(pick(&mut mover.client.random, &[100, 400, 1000]));
    while !mover.client.world.is_calm.get() {
        mover.act().await;
        mover.client.idle(pace).await;
    }
}

/// Ends any drain, and waits until every move has ended, under a throttle that lets it.
///
/// It keeps asking, since an abandoned request may still arrive.
pub async fn settle(client: &mut Client) {
    let revert = AlterRebalanceRequest {
        action: action::START,
        drain: Some(Vec::new()),
        throttle: FINAL_RATE,
        ..AlterRebalanceRequest::default()
    };
    loop {
        let mut are_rates_set = true;
        for side in SIDES {
            are_rates_set &= set_rate(client, side, FINAL_RATE).await.is_some();
        }
        if let Some(state) = ask(client, &DescribeRebalanceRequest {}).await
            && state.error_code.is_ok()
        {
            let is_slow = state.is_running && (1..FINAL_RATE).contains(&state.throttle);
            if is_slow || state.brokers.iter().any(|it| it.is_draining) {
                ask(client, &revert).await;
            } else if are_rates_set && !state.is_running && state.moving_partitions == 0 {
                return;
            }
        }
        client.idle(ms(200)).await;
    }
}

async fn set_rate(client: &mut Client, side: &str, rate: i64) -> Option<()> {
    let name = format!("{side}.replication.throttled.rate");
    set(client, (BROKER_RESOURCE, ""), &name, &rate.to_string()).await
}

impl Mover {
    async fn act(&mut self) -> Option<()> {
        let node = self.client.any_broker();
        self.client.refresh_from(node).await;
        let tracked = self.client.world.ledger.borrow().tracked();
        let id = pick(&mut self.client.random, &tracked);
        let (replicas, recent) = (self.some_brokers(), self.last.unwrap_or(id));
        let start = AlterRebalanceRequest {
            action: action::START,
            throttle: self.throttle(),
            ..AlterRebalanceRequest::default()
        };
        let topic = self.client.view.partitions[&id].topic.clone();
        let (kind, request) = match self.client.random.random_range(0..16) {
            0..=2 => return self.reassign("moves", id, Some(replicas)).await,
            3 | 4 => return self.reassign("moves of the same again", recent, Some(replicas)).await,
            5 | 6 => return self.reassign("cancelled moves", recent, None).await,
            7 | 8 => return self.throttle_topic(&topic).await,
            9 => {
                let moves = vec![WantedMove { topic, partition: id.index, replicas }];
                self.last = Some(id);
                ("managed moves", AlterRebalanceRequest { moves, ..start })
            }
            10 => {
                let factors = vec![factor(topic, replicas.len())];
                ("changes of factor", AlterRebalanceRequest { factors, ..start })
            }
            11 | 12 => ("drains", self.drain(start)?),
            13 => {
                let drain = Some(Vec::new());
                ("rebalances", AlterRebalanceRequest { even_out: true, drain, ..start })
            }
            14 => ("new throttles", AlterRebalanceRequest { action: action::THROTTLE, ..start }),
            _ => {
                let (action, drain) = (action::CANCEL, Some(Vec::new()));
                ("cancelled rebalances", AlterRebalanceRequest { action, drain, ..start })
            }
        };
        self.client.world.note(format!("the admin asks for {}", describe(&request)));
        let is_accepted = ask(&mut self.client, &request).await?.error_code.is_ok();
        is_accepted.then(|| self.client.world.count(kind))
    }

    fn some_brokers(&mut self) -> Vec<NodeId> {
        let (mut nodes, random) = (self.client.world.plan.nodes(), &mut self.client.random);
        nodes.shuffle(random);
        nodes.truncate(pick(random, &[LEAST_FACTOR, LEAST_FACTOR, 3, 3, 3, 4]));
        nodes
    }

    fn throttle(&mut self) -> i64 {
        pick(&mut self.client.random, &[&RATES[..], &[throttle::UNLIMITED]].concat())
    }

    async fn reassign(
        &mut self,
        kind: &'static str,
        id: PartitionId,
        replicas: Option<Vec<NodeId>>,
    ) -> Option<()> {
        let name = self.client.view.partitions[&id].topic.clone();
        let goal = replicas.as_deref().map_or("back".into(), |it| format!("to {:?}", ids(it)));
        self.client.world.note(format!("the admin moves {name}-{} {goal}", id.index));
        self.last = Some(id);
        let partitions = vec![ReassignablePartition { partition_index: id.index, replicas }];
        let topics = vec![ReassignableTopic { name, partitions }];
        let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
        let answer = ask(&mut self.client, &request).await?.responses.pop()?.partitions.pop()?;
        answer.error_code.is_ok().then(|| self.client.world.count(kind))
    }

    async fn throttle_topic(&mut self, topic: &str) -> Option<()> {
        let random = &mut self.client.random;
        let (side, list) = (pick(random, &SIDES), pick(random, &["*", "*", "0:1,0:2,1:3", ""]));
        let rate = pick(random, &[&RATES[..], &[0]].concat());
        self.client
            .world
            .note(format!("the admin throttles {side}s {list:?} of {topic} to {rate}"));
        set_rate(&mut self.client, side, rate).await;
        let name = format!("{side}.replication.throttled.replicas");
        set(&mut self.client, (TOPIC_RESOURCE, topic), &name, list).await?;
        self.client.world.count("throttled topics");
        Some(())
    }

    /// Lowers the factors that would forbid it.
    fn drain(&mut self, start: AlterRebalanceRequest) -> Option<AlterRebalanceRequest> {
        let plan = &self.client.world.plan;
        let (drainable, left) = (plan.drainable(), plan.nodes().len() - 1);
        let node = (!drainable.is_empty()).then(|| pick(&mut self.client.random, &drainable))?;
        let too_wide = self.client.view.partitions.values().filter(|it| it.replicas.len() > left);
        let too_wide: BTreeSet<_> = too_wide.map(|it| it.topic.clone()).collect();
        let factors = too_wide.into_iter().map(|topic| factor(topic, left)).collect();
        Some(AlterRebalanceRequest { drain: Some(vec![node]), factors, ..start })
    }
}

fn factor(topic: String, replicas: usize) -> TopicFactor {
    TopicFactor { topic, factor: replicas.try_into().expect("there are few brokers") }
}

fn ids(nodes: &[NodeId]) -> Vec<i32> {
    nodes.iter().map(|node| node.0).collect()
}

fn describe(request: &AlterRebalanceRequest) -> String {
    let action = match request.action {
        action::CANCEL => "no rebalance",
        action::THROTTLE => "another throttle",
        _ if request.even_out => "an even cluster",
        _ => "a rebalance",
    };
    let mut parts = vec![format!("{action} at {}", request.throttle)];
    parts.extend(request.drain.iter().map(|nodes| format!("draining {:?}", ids(nodes))));
    parts.extend(request.factors.iter().map(|it| format!("{} times {}", it.topic, it.factor)));
    let moves = request.moves.iter();
    parts.extend(
        moves.map(|it| format!("{}-{} to {:?}", it.topic, it.partition, ids(&it.replicas))),
    );
    parts.join(", ")
}
