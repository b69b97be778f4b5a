use klamm_wire::messages::create_partitions::{
    CreatePartitionsAssignment, CreatePartitionsRequest, CreatePartitionsTopic,
};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::{ErrorCode, PartitionId, TopicId, Uuid};

use crate::cluster::{Cluster, MIN_ISR, nodes, topic};

fn growth(name: &str, count: i32, replicas: Option<&[&[i32]]>) -> CreatePartitionsRequest {
    let assign = |replicas: &&[i32]| CreatePartitionsAssignment { broker_ids: nodes(replicas) };
    let assignments = replicas.map(|all| all.iter().map(assign).collect());
    let topics = vec![CreatePartitionsTopic { name: name.into(), count, assignments }];
    CreatePartitionsRequest { topics, ..CreatePartitionsRequest::default() }
}

fn deletion(targets: &[(Option<&str>, TopicId)]) -> DeleteTopicsRequest {
    let topics = (targets.iter())
        .map(|&(name, topic_id)| DeleteTopicState { name: name.map(Into::into), topic_id });
    DeleteTopicsRequest { topics: topics.collect(), ..DeleteTopicsRequest::default() }
}

#[test]
fn a_topic_grows_with_its_factor_and_keeps_its_leaders_spread() {
    let mut cluster = Cluster::new(3, &[]);
    let id = cluster.add_topic("t", &[&[1, 2]], &[]);
    cluster.add_topic("load", &[&[2], &[2], &[3], &[3]], &[]);
    let before = cluster.image.clone();
    assert_eq!(cluster.call(&growth("t", 3, None)).results[0].error_code, ErrorCode::NONE);
    assert_eq!(
        cluster.call(&growth("t", 4, Some(&[&[3, 1]]))).results[0].error_code,
        ErrorCode::NONE
    );

    let partitions = &cluster.image.topic(id.topic).unwrap().partitions;
    assert!(partitions.iter().all(|partition| partition.isr.len() == 2));
    let mut leaders: Vec<_> = partitions[..3].iter().filter_map(|p| p.leader).collect();
    leaders.sort();
    assert_eq!(leaders, nodes(&[1, 2, 3]));
    assert_eq!(partitions[3].replicas, nodes(&[3, 1]));
    assert_eq!(
        cluster.image.changed_partitions(&before),
        [1, 2, 3].map(|index| PartitionId { index, ..id })
    );
}

#[test]
fn bad_or_only_validated_growth_changes_nothing() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.create(topic("t", 2, 2));
    let version = cluster.image.version();
    let mut twice = growth("t", 3, None);
    twice.topics.push(twice.topics[0].clone());
    let assignment = ErrorCode::INVALID_REPLICA_ASSIGNMENT;
    for (request, code) in [
        (growth("none", 3, None), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (growth("t", 2, None), ErrorCode::INVALID_PARTITIONS),
        (growth("t", 1, None), ErrorCode::INVALID_PARTITIONS),
        (growth("t", i32::MIN, None), ErrorCode::INVALID_PARTITIONS),
        (growth("t", i32::MAX, None), ErrorCode::POLICY_VIOLATION),
        (growth("t", 4, Some(&[&[1, 2]])), assignment),
        (growth("t", 3, Some(&[&[1]])), assignment),
        (growth("t", 3, Some(&[&[1, 9]])), assignment),
        (twice, ErrorCode::INVALID_REQUEST),
        (CreatePartitionsRequest { validate_only: true, ..growth("t", 3, None) }, ErrorCode::NONE),
    ] {
        let codes: Vec<_> = cluster.call(&request).results.iter().map(|r| r.error_code).collect();
        assert_eq!(codes, [code], "{request:?}");
    }
    assert_eq!(cluster.image.version(), version);
}

#[test]
fn the_offsets_topic_cannot_grow_since_that_would_strand_groups() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.add_topic(klamm_metadata::OFFSETS_TOPIC, &[&[1, 2]], &[]);
    let response = cluster.call(&growth(klamm_metadata::OFFSETS_TOPIC, 2, None));
    assert_eq!(response.results[0].error_code, ErrorCode::INVALID_REQUEST);
}

#[test]
fn a_topic_deleted_by_name_or_id_leaves_nothing_behind() {
    for by_name in [true, false] {
        let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
        cluster.fail_replica(3, id);
        let before = cluster.image.clone();
        let target = if by_name { (Some("t"), TopicId::ZERO) } else { (None, id.topic) };
        let result = cluster.call(&deletion(&[target])).responses.remove(0);
        assert_eq!(result.error_code, ErrorCode::NONE);
        assert_eq!((result.name.as_deref(), result.topic_id), (Some("t"), id.topic));
        assert_eq!(cluster.image.changed_partitions(&before), [id]);
        assert!(cluster.broker(3).failed_partitions.is_empty());
        assert!(before.partition(id).is_some());

        let again = cluster.add_topic("t", &[&[1, 2, 3]], &[]);
        assert_ne!(again, id);
        assert_eq!(cluster.image.min_isr(again), 1);
    }
}

#[test]
fn bad_deletions_delete_nothing() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let (by_name, by_id) = ((Some("t"), TopicId::ZERO), (None, id.topic));
    let invalid = ErrorCode::INVALID_REQUEST;
    for (targets, expected) in [
        (vec![(Some("none"), TopicId::ZERO)], vec![ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]),
        (vec![(None, TopicId(Uuid([7; 16])))], vec![ErrorCode::UNKNOWN_TOPIC_ID]),
        (vec![(None, TopicId::ZERO)], vec![invalid]),
        (vec![(Some("t"), id.topic)], vec![invalid]),
        (vec![by_name, by_name], vec![invalid]),
        (vec![by_id, by_id], vec![invalid]),
        (vec![by_name, by_id], vec![invalid, invalid]),
    ] {
        let reply = cluster.call(&deletion(&targets));
        let codes: Vec<_> = reply.responses.iter().map(|result| result.error_code).collect();
        assert_eq!(codes, expected, "{targets:?}");
    }
    assert!(cluster.image.partition(id).is_some());
}

#[test]
fn deletion_can_be_turned_off() {
    let (mut cluster, _) = Cluster::with_partition(&[]);
    let request = DeleteTopicsRequest { topic_names: vec!["t".into()], ..Default::default() };
    for (enabled, version, code) in [
        ("false", 2, ErrorCode::INVALID_REQUEST),
        ("false", 3, ErrorCode::TOPIC_DELETION_DISABLED),
        ("true", 3, ErrorCode::NONE),
    ] {
        cluster.fail_over(&[("delete.topic.enable", enabled)]);
        assert_eq!(cluster.call_at(&request, version).responses[0].error_code, code);
        assert_eq!(cluster.image.topic_named("t").is_none(), code.is_ok());
    }
}
