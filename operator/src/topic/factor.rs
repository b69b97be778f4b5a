//! Changes a topic's replication factor.

use klamm_client::TopicDescription;
use klamm_crds::{
    KafkaCluster, Topic,
    condition::{self, READY},
};
use klamm_wire::messages::rebalance::{AlterRebalanceRequest, DescribeRebalanceResponse};

use super::ownership::managed_id;
use crate::{
    moves::{self, Copies},
    report::{Problem, sentences},
};

pub struct Factor {
    /// The copies that every partition has, without those that are still being made.
    pub present: i32,
    pub request: Option<AlterRebalanceRequest>,
    pub problem: Option<Problem>,
}

fn last_seen(topic: &Topic, description: &TopicDescription) -> Option<i32> {
    topic.status.as_ref()?.replication_factor.filter(|_| managed_id(topic) == Some(description.id))
}

/// Whether the controller must be asked what it is moving. Topics at rest spare it that.
pub fn is_in_doubt(topic: &Topic, description: &TopicDescription) -> bool {
    let copies = Copies::of(description);
    let was_ready = topic.status.iter().any(|last| condition::is_true(&last.conditions, READY));
    !was_ready
        || last_seen(topic, description) != Some(copies.fewest)
        || topic.spec.replication_factor.is_some_and(|it| (it, it) != (copies.fewest, copies.most))
}

/// `live` is `None` if the controller was not asked, or has not answered.
pub fn plan(
    topic: &Topic,
    cluster: &KafkaCluster,
    description: &TopicDescription,
    live: Option<&DescribeRebalanceResponse>,
) -> Factor {
    let copies = Copies::of(description);
    let is_idle = live.is_some_and(moves::is_idle);
    // While partitions move, they list more replicas than their factor.
    let present = match last_seen(topic, description) {
        Some(last) if !is_idle && !copies.are_complete_at(copies.fewest) => last.min(copies.fewest),
        _ => copies.fewest,
    };
    let unchanged = Factor { present, request: None, problem: None };
    let Some(wanted) = topic.spec.replication_factor else { return unchanged };
    let ordered = live.and_then(|live| moves::ordered_factor(live, &description.name));
    let is_reached = match ordered {
        Some(ordered) => ordered == wanted && copies.are_complete_at(wanted),
        None => present == wanted && (copies.most == wanted || !is_idle),
    };
    if is_reached {
        return unchanged;
    }

    let what = format!("Changing the replication factor to {wanted}");
    let brokers = cluster.spec.replicas;
    let (request, problem) = match live {
        Some(live) if ordered == Some(wanted) => (None, under_way(&what, live)),
        _ if wanted > brokers => (None, not_enough_brokers(wanted, brokers)),
        _ if !cluster.spec.rebalance.is_automatic() => (None, moves::not_automatic(&what)),
        None => (None, changing(format!("{what} waits for the controller to answer"))),
        Some(_) => {
            let factors = vec![moves::factor(&description.name, wanted)];
            (Some(AlterRebalanceRequest { factors, ..moves::start(cluster) }), changing(what))
        }
    };
    Factor { present, request, problem: Some(problem) }
}

fn changing(message: impl Into<String>) -> Problem {
    Problem::wait("ChangingReplicationFactor", message)
}

fn under_way(what: &str, live: &DescribeRebalanceResponse) -> Problem {
    if live.is_outpaced {
        return Problem::fault("ThrottleTooLow", sentences([what, moves::OUTPACED]));
    }
    changing(sentences([what, "The cluster's status.rebalance shows how far it has come"]))
}

pub fn not_enough_brokers(factor: i32, brokers: i32) -> Problem {
    let message = format!("replicationFactor is {factor}, but the cluster has {brokers} broker(s)");
    Problem::fault("NotEnoughBrokers", message)
}
