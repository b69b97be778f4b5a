//! A leader's requests to change its ISR.

use klamm_metadata::messages::AlterIsrRequest;
use klamm_wire::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId, TopicId};

use crate::cluster::{After, Cluster};

#[test]
fn an_accepted_request_raises_the_partition_epoch_even_with_the_same_isr() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    for (epoch, isr) in (1..).zip([&[1, 2][..], &[1, 2], &[1, 2, 3]]) {
        let request = cluster.isr_request(id, isr);
        let result = cluster.call(&request).partitions.remove(0);
        assert_eq!((result.error_code, result.partition_epoch), (ErrorCode::NONE, epoch));
        assert_eq!(cluster.state(id), format!("leader 1, isr {isr:?}"));
        assert_eq!(cluster.partition(id).leader_epoch, LeaderEpoch(0));
        let replayed = cluster.call(&request).partitions.remove(0);
        assert_eq!(replayed.error_code, ErrorCode::INVALID_UPDATE_VERSION);
    }
}

#[test]
fn stale_and_malformed_requests_change_nothing() {
    type Spoil = fn(&mut AlterIsrRequest);
    let cases: [(Spoil, ErrorCode); 11] = [
        (|r| r.partitions[0].id.topic = TopicId::ZERO, ErrorCode::UNKNOWN_TOPIC_ID),
        (|r| r.partitions[0].id.index = -1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (|r| r.partitions[0].leader_epoch.0 += 1, ErrorCode::NOT_CONTROLLER),
        (|r| r.partitions[0].partition_epoch += 1, ErrorCode::NOT_CONTROLLER),
        (|r| r.partitions[0].leader_epoch.0 -= 1, ErrorCode::FENCED_LEADER_EPOCH),
        (|r| r.partitions[0].partition_epoch -= 1, ErrorCode::INVALID_UPDATE_VERSION),
        (
            |r| (r.node, r.epoch) = (NodeId(2), r.partitions[0].isr[1].epoch),
            ErrorCode::INVALID_REQUEST,
        ),
        (|r| r.partitions[0].isr[0].node = NodeId(3), ErrorCode::INVALID_REQUEST),
        (|r| r.partitions[0].isr[1].node = NodeId(1), ErrorCode::INVALID_REQUEST),
        (|r| r.partitions[0].isr[1].node = NodeId(4), ErrorCode::INVALID_REQUEST),
        (|r| r.partitions.push(r.partitions[0].clone()), ErrorCode::INVALID_REQUEST),
    ];
    for (case, (spoil, code)) in cases.into_iter().enumerate() {
        let (mut cluster, id) = Cluster::with_partition(&[]);
        let version = cluster.image.version();
        let mut request = cluster.isr_request(id, &[1, 2]);
        spoil(&mut request);
        assert_eq!(cluster.call(&request).partitions[0].error_code, code, "case {case}");
        assert_eq!(cluster.image.version(), version, "case {case}");
    }
}

#[test]
fn a_request_from_a_leaders_earlier_run_is_refused() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let request = cluster.isr_request(id, &[1]);
    cluster.restart(1, After::Crash);
    assert_eq!(cluster.call(&request).error_code, ErrorCode::STALE_BROKER_EPOCH);
}

#[test]
fn a_fenced_stopping_or_failed_replica_cannot_join_the_isr() {
    for cause in ["fenced", "stopping", "failed"] {
        let (mut cluster, id) = Cluster::with_partition(&[]);
        match cause {
            "fenced" => cluster.fence(&[3]),
            "stopping" => assert!(cluster.stop(3).may_stop),
            _ => cluster.fail_replica(3, id),
        }
        assert_eq!(cluster.alter_isr(id, &[1, 2, 3]), ErrorCode::INELIGIBLE_REPLICA, "{cause}");
        cluster.restart(3, After::CleanStop);
        assert_eq!(cluster.alter_isr(id, &[1, 2, 3]), ErrorCode::NONE, "{cause}");
    }
}

#[test]
fn a_follower_that_was_wiped_while_its_admission_was_in_flight_stays_out() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    cluster.alter_isr(id, &[1, 2]);
    let in_flight = cluster.isr_request(id, &[1, 2, 3]);
    cluster.restart(3, After::Wipe);
    assert_eq!(cluster.call(&in_flight).partitions[0].error_code, ErrorCode::INELIGIBLE_REPLICA);
}

#[test]
fn only_a_member_that_stays_may_be_named_without_its_epoch() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    cluster.alter_isr(id, &[1, 2]);
    for (member, code) in [(2, ErrorCode::INELIGIBLE_REPLICA), (1, ErrorCode::NONE)] {
        let mut request = cluster.isr_request(id, &[1, 2, 3]);
        request.partitions[0].isr[member].epoch = BrokerEpoch::NONE;
        assert_eq!(cluster.call(&request).partitions[0].error_code, code);
    }
}
