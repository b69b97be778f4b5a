//! Moves that a client chooses, and unregistering.

use klamm_metadata::view::list_reassignments;
use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use klamm_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_wire::{ErrorCode, NodeId, PartitionId};

use crate::cluster::{After, Cluster, MIN_ISR, TOPIC, UNCLEAN, nodes, numbers};

/// Of partition 0 of "t". No replicas cancel.
fn request(replicas: Option<&[i32]>) -> AlterPartitionReassignmentsRequest {
    let partition = ReassignablePartition { partition_index: 0, replicas: replicas.map(nodes) };
    let topics = vec![ReassignableTopic { name: "t".into(), partitions: vec![partition] }];
    AlterPartitionReassignmentsRequest { topics, ..Default::default() }
}

impl Cluster {
    pub fn six_with(replicas: &[i32]) -> (Self, PartitionId) {
        let mut cluster = Self::new(6, &[(MIN_ISR, "2")]);
        let id = cluster.add_topic("t", &[replicas], &[]);
        (cluster, id)
    }

    pub fn reassign(&mut self, replicas: Option<&[i32]>) -> ErrorCode {
        self.call(&request(replicas)).responses[0].partitions[0].error_code
    }

    /// As "[1, 2, 4, 3] +[4] -[3]" while it moves, and otherwise the replicas alone.
    pub fn placement(&self, id: PartitionId) -> String {
        let listed = list_reassignments(&self.image, &ListPartitionReassignmentsRequest::default());
        let Some(moving) = listed.topics.first().map(|topic| &topic.partitions[0]) else {
            return format!("{:?}", numbers(&self.partition(id).replicas));
        };
        let [all, adding, removing] =
            [&moving.replicas, &moving.adding_replicas, &moving.removing_replicas]
                .map(|it| numbers(it));
        format!("{all:?} +{adding:?} -{removing:?}")
    }

    pub fn unregister(&mut self, node: i32) -> Result<(), String> {
        let response = self.call(&UnregisterBrokerRequest { broker_id: NodeId(node) });
        response.error_message.map_or(Ok(()), Err)
    }
}

#[test]
fn old_replicas_go_only_when_every_new_one_is_in_sync() {
    let (mut cluster, id) = Cluster::six_with(&[1, 2, 3]);
    assert_eq!(cluster.reassign(Some(&[4, 5, 3])), ErrorCode::NONE);
    cluster.fail_over(&[(MIN_ISR, "2")]);
    cluster.alter_isr(id, &[1, 2, 3, 4]);
    assert_eq!(cluster.placement(id), "[4, 5, 3, 1, 2] +[4, 5] -[1, 2]");
    assert_eq!(cluster.partition(id).leader_epoch.0, 0);
    cluster.alter_isr(id, &[1, 2, 3, 4, 5]);
    assert_eq!(cluster.placement(id), "[4, 5, 3]");
    assert_eq!(cluster.state(id), "leader 4, isr [3, 4, 5]");
}

#[test]
fn a_factor_shrinks_only_when_every_replica_that_stays_is_in_sync() {
    let (mut cluster, id) = Cluster::six_with(&[1, 2, 3, 4]);
    cluster.alter_isr(id, &[1, 2, 4]);
    cluster.reassign(Some(&[1, 2, 3]));
    assert_eq!(cluster.placement(id), "[1, 2, 3, 4] +[] -[4]");
    cluster.alter_isr(id, &[1, 2, 3, 4]);
    assert_eq!(
        (cluster.placement(id).as_str(), cluster.partition(id).leader_epoch.0),
        ("[1, 2, 3]", 1)
    );
}

#[test]
fn a_move_never_takes_the_isr_below_its_minimum() {
    let (mut cluster, id) = Cluster::six_with(&[1, 2, 3]);
    cluster.reassign(Some(&[4, 2, 3]));
    cluster.alter_isr(id, &[1, 4]);
    assert_eq!(cluster.placement(id), "[4, 2, 3, 1] +[4] -[1]");

    // Nor does taking it back.
    assert_eq!(cluster.reassign(None), ErrorCode::NONE);
    assert_eq!(cluster.placement(id), "[1, 2, 3, 4] +[] -[4]");
    cluster.alter_isr(id, &[1, 4, 2]);
    assert_eq!(
        (cluster.placement(id), cluster.state(id)),
        ("[1, 2, 3]".into(), "leader 1, isr [1, 2]".into())
    );
}

#[test]
fn replicas_that_are_being_added_do_not_raise_min_isr() {
    let (mut cluster, id) = Cluster::six_with(&[1]);
    cluster.reassign(Some(&[1, 2, 3]));
    cluster.alter_isr(id, &[1, 2]);
    assert_eq!(cluster.image.min_isr(id), 1);
    cluster.alter_isr(id, &[1, 2, 3]);
    assert_eq!(cluster.image.min_isr(id), 2);
}

#[test]
fn a_move_is_given_another_goal_or_cancelled_even_with_no_leader() {
    let (mut cluster, id) = Cluster::six_with(&[1, 2, 3]);
    assert_eq!(cluster.reassign(None), ErrorCode::NO_REASSIGNMENT_IN_PROGRESS);
    cluster.reassign(Some(&[3, 2, 4]));
    cluster.reassign(Some(&[5, 2, 3]));
    assert_eq!(cluster.placement(id), "[5, 2, 3, 1] +[5] -[1]");
    cluster.fence(&[1, 2, 3]);
    cluster.reassign(None);
    assert_eq!(cluster.placement(id), "[1, 2, 3]");
    assert_eq!(cluster.state(id), "no leader, eligible [2, 3, 1]");
}

#[test]
fn a_bad_move_is_refused_and_changes_nothing() {
    let (mut cluster, _) = Cluster::six_with(&[1, 2, 3]);
    let version = cluster.image.version();
    for replicas in [&[][..], &[1, 1, 2], &[1, 2, 9]] {
        assert_eq!(cluster.reassign(Some(replicas)), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
    }
    let mut shrink = request(Some(&[1, 2]));
    shrink.allow_replication_factor_change = false;
    let code = cluster.call(&shrink).responses[0].partitions[0].error_code;
    assert_eq!(code, ErrorCode::INVALID_REPLICATION_FACTOR);
    assert_eq!(cluster.reassign(Some(&[1, 2, 3])), ErrorCode::NONE);
    assert_eq!(cluster.image.version(), version);
}

#[test]
fn only_a_stopped_and_empty_broker_is_unregistered_and_it_may_return() {
    let (mut cluster, _) = Cluster::six_with(&[1, 2, 3]);
    cluster.fence(&[3]);
    for (node, words) in [(3, "holds 1 replica"), (4, "is running"), (9, "not registered")] {
        assert!(cluster.unregister(node).unwrap_err().contains(words), "{words}");
    }
    cluster.fence(&[4]);
    assert_eq!(cluster.unregister(4), Ok(()));
    assert!(cluster.image.broker(NodeId(4)).is_none() && cluster.image.is_retired(NodeId(4)));
    cluster.restart(4, After::Wipe);
    assert!(cluster.broker(4).is_active() && !cluster.image.is_retired(NodeId(4)));
}

#[test]
fn an_unclean_election_passes_over_a_copy_that_has_only_begun() {
    let (mut cluster, id) = Cluster::six_with(&[1, 2]);
    cluster.set((TOPIC, "t"), UNCLEAN, Some("true"));
    cluster.alter_isr(id, &[1]);
    cluster.restart(2, After::Wipe);
    cluster.reassign(Some(&[3, 2]));
    cluster.fence(&[1]);
    assert_eq!(cluster.state(id), "leader 2, isr [2]");
    cluster.fence(&[2]);
    assert_eq!(cluster.state(id), "no leader, eligible [2]");
}

#[test]
fn a_lower_min_isr_lets_a_move_end_that_waited_for_it() {
    let (mut cluster, id) = Cluster::six_with(&[1, 2]);
    cluster.set((TOPIC, "t"), MIN_ISR, Some("3"));
    cluster.reassign(Some(&[3, 4, 2]));
    cluster.alter_isr(id, &[1, 3, 4]);
    assert_eq!(cluster.placement(id), "[3, 4, 2, 1] +[3, 4] -[1]");
    cluster.set((TOPIC, "t"), MIN_ISR, Some("2"));
    assert_eq!(cluster.placement(id), "[3, 4, 2]");
}
