//! What a reassignment is to achieve, as a request to the controller.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::value_parser;
use klamm_client::{Admin, TopicPartition};
use klamm_wire::NodeId;
use klamm_wire::messages::rebalance::{
    AlterRebalanceRequest, DescribeRebalanceResponse, PlannedMove, TopicFactor, WantedMove, action,
};

use super::file::{self, Assignment};
use crate::arguments::broker_id;

const MAX_MOVES_PER_REQUEST: usize = 10_000;

#[derive(clap::Args)]
pub struct Goal {
    /// Even out racks, replicas, bytes and leaders. This is the default if no goal is given
    #[arg(long)]
    balance: bool,
    /// Empty these brokers. They get no new replicas and give up their votes, until --undrain
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = broker_id)]
    drain: Vec<NodeId>,
    /// Stop draining these brokers and, except with --file, balance the cluster
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = broker_id)]
    undrain: Vec<NodeId>,
    /// The topics that are to have --replication-factor
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', requires = "replication_factor")]
    topic: Vec<String>,
    /// How many replicas each partition of --topic is to have
    #[arg(long, value_name = "COUNT", requires = "topic")]
    #[arg(value_parser = value_parser!(i16).range(1..))]
    replication_factor: Option<i16>,
    /// Make the moves in this file of Kafka's reassignment JSON; - is standard input
    #[arg(long, value_name = "FILE", alias = "reassignment-json-file")]
    #[arg(conflicts_with_all = ["balance", "drain", "topic"])]
    file: Option<PathBuf>,
}

impl Goal {
    pub fn is_implicit(&self) -> bool {
        let brokers = self.drain.len() + self.undrain.len();
        !self.balance && brokers == 0 && self.topic.is_empty() && self.file.is_none()
    }

    /// The request that starts it.
    pub async fn request(
        &self,
        admin: &Admin,
        now: &DescribeRebalanceResponse,
    ) -> Result<AlterRebalanceRequest> {
        let mut wanted = self.file.as_deref().map(file::read).transpose()?.unwrap_or_default();
        // The rollback file of a large cluster lists far more partitions than have moved.
        if wanted.len() > MAX_MOVES_PER_REQUEST {
            let current = assignment(admin).await?;
            wanted.retain(|id, replicas| current.get(id) != Some(replicas));
        }
        let wanted_move = |(TopicPartition { topic, partition }, replicas)| WantedMove {
            topic,
            partition,
            replicas,
        };
        let factor = |topic: &String| {
            Some(TopicFactor { topic: topic.clone(), factor: self.replication_factor? })
        };
        let refills = !self.undrain.is_empty() && self.file.is_none();
        Ok(AlterRebalanceRequest {
            action: action::START,
            even_out: self.balance || refills || self.is_implicit(),
            drain: draining(now, &self.drain, &self.undrain)?,
            factors: self.topic.iter().filter_map(factor).collect(),
            moves: wanted.into_iter().map(wanted_move).collect(),
            ..Default::default()
        })
    }
}

/// All the brokers that are to drain, or `None` to leave that as it is.
pub fn draining(
    now: &DescribeRebalanceResponse,
    drain: &[NodeId],
    undrain: &[NodeId],
) -> Result<Option<Vec<NodeId>>> {
    for id in undrain {
        if drain.contains(id) {
            bail!("broker {id} is given to both --drain and --undrain");
        } else if now.brokers.iter().all(|broker| broker.id != *id) {
            bail!("broker {id} is not registered");
        }
    }
    let already = now.brokers.iter().filter(|broker| broker.is_draining).map(|broker| &broker.id);
    let all: BTreeSet<_> = already.chain(drain).filter(|id| !undrain.contains(id)).collect();
    Ok((drain.len() + undrain.len() > 0).then(|| all.into_iter().copied().collect()))
}

/// The moves that `request` would lead to, by topic and partition.
pub async fn preview(admin: &Admin, request: &AlterRebalanceRequest) -> Result<Vec<PlannedMove>> {
    let request = AlterRebalanceRequest { action: action::PLAN, ..request.clone() };
    let mut moves = admin.alter_rebalance(&request).await?;
    moves.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
    Ok(moves)
}

/// What would undo `request`. The controller plans again as it goes, so any partition may move,
/// unless the request names its moves and no broker drains.
pub async fn rollback(admin: &Admin, request: &AlterRebalanceRequest) -> Result<Assignment> {
    let mut current = assignment(admin).await?;
    let drains = admin.describe_rebalance().await?.brokers.iter().any(|it| it.is_draining);
    if !request.moves.is_empty() && !drains {
        let named = request.moves.iter().map(|it| TopicPartition::new(&it.topic, it.partition));
        let named: BTreeSet<_> = named.collect();
        current.retain(|id, _| named.contains(id));
    }
    Ok(current)
}

/// Where every partition is, or is on its way to.
async fn assignment(admin: &Admin) -> Result<Assignment> {
    let (moves, mut assignment) = (admin.list_reassignments().await?, Assignment::new());
    for topic in admin.list_topics().await? {
        for partition in topic.partitions {
            let id = TopicPartition::new(&topic.name, partition.index);
            let replicas = moves.get(&id).map_or(partition.replicas, |it| it.target());
            assignment.insert(id, replicas);
        }
    }
    Ok(assignment)
}
