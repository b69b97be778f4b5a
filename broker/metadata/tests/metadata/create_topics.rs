use klamm_metadata::limits::{
    MAX_BATCH_BYTES, MAX_PARTITIONS_PER_REQUEST, MAX_REPLICAS_IN_CLUSTER,
};
use klamm_metadata::record::{self, PartitionRecord};
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};
use klamm_wire::{ErrorCode, NodeId, PartitionId};

use crate::cluster::{Cluster, MIN_ISR, assigned, overrides, topic, with_settings};

fn request(topics: Vec<CreatableTopic>) -> CreateTopicsRequest {
    CreateTopicsRequest { topics, ..CreateTopicsRequest::default() }
}

fn codes(cluster: &mut Cluster, topics: Vec<CreatableTopic>) -> Vec<ErrorCode> {
    cluster.call(&request(topics)).topics.iter().map(|result| result.error_code).collect()
}

#[test]
fn a_topic_takes_the_controllers_defaults_and_its_settings_are_echoed() {
    let file = [("num.partitions", "4"), ("default.replication.factor", "3"), (MIN_ISR, "2")];
    let mut cluster = Cluster::new(3, &file);
    let result = cluster.create(with_settings(topic("t", -1, -1), &[("retention.ms", "5")]));
    assert_eq!((result.num_partitions, result.replication_factor), (4, 3));
    let echoed = |name| {
        let config = result.configs.iter().flatten().find(|config| config.name == name).unwrap();
        (config.value.as_deref().unwrap(), config.config_source)
    };
    assert_eq!(echoed("retention.ms"), ("5", 1));
    assert_eq!(echoed(MIN_ISR), ("2", 4));
    assert_eq!(echoed("cleanup.policy"), ("delete", 5));

    let created = cluster.image.topic_named("t").unwrap();
    assert_eq!((created.id, created.partitions.len()), (result.topic_id, 4));
    assert_eq!(created.overrides, overrides(&[("retention.ms", "5")]));
    for partition in &created.partitions {
        assert_eq!(partition.isr, partition.replicas);
        assert_eq!(partition.leader, partition.preferred_leader());
    }
}

#[test]
fn bad_topics_are_refused_with_kafkas_code_and_a_reason() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.create(topic("a.b", 1, 1));
    cluster.fence(&[3]);
    let spoilt = |spoil: fn(&mut CreatableTopic)| {
        let mut topic = with_settings(assigned("t", &[&[1], &[2]]), &[(MIN_ISR, "1")]);
        spoil(&mut topic);
        topic
    };
    let name = ErrorCode::INVALID_TOPIC_EXCEPTION;
    let factor = ErrorCode::INVALID_REPLICATION_FACTOR;
    let assignment = ErrorCode::INVALID_REPLICA_ASSIGNMENT;
    let config = ErrorCode::INVALID_CONFIG;
    let version = cluster.image.version();
    for (wanted, code, reason) in [
        (topic("", 1, 1), name, "empty"),
        (topic("..", 1, 1), name, "'..'"),
        (topic("a/b", 1, 1), name, "'/'"),
        (topic("é", 1, 1), name, "ASCII"),
        (topic(&"x".repeat(250), 1, 1), name, "249"),
        (topic("a_b", 1, 1), name, "'a.b'"),
        (topic("a.b", 1, 1), ErrorCode::TOPIC_ALREADY_EXISTS, "already exists"),
        (topic("__cluster_metadata", 1, 1), ErrorCode::INVALID_REQUEST, "reserved"),
        (topic("t", 0, 1), ErrorCode::INVALID_PARTITIONS, "at least 1"),
        (topic("t", i32::MIN, 1), ErrorCode::INVALID_PARTITIONS, "at least 1"),
        (topic("t", i32::MAX, 1), ErrorCode::POLICY_VIOLATION, "10000"),
        (topic("t", 1, 0), factor, "at least 1"),
        (topic("t", 1, -2), factor, "at least 1"),
        (topic("t", 10_000, i16::MAX), factor, "only 3 broker(s)"),
        (assigned("t", &[&[]]), assignment, "no broker"),
        (assigned("t", &[&[1, 9]]), assignment, "broker 9"),
        (assigned("t", &[&[1, 1]]), assignment, "more than once"),
        (assigned("t", &[&[1, 2], &[1]]), assignment, "partition 1 has 1"),
        (assigned("t", &[&[3]]), assignment, "fenced"),
        (spoilt(|t| t.assignments[1].partition_index = 0), assignment, "once"),
        (spoilt(|t| t.assignments[1].partition_index = 2), assignment, "gaps"),
        (spoilt(|t| t.num_partitions = 2), ErrorCode::INVALID_REQUEST, "-1"),
        (spoilt(|t| t.replication_factor = 1), ErrorCode::INVALID_REQUEST, "-1"),
        (spoilt(|t| t.configs[0].value = None), config, MIN_ISR),
        (spoilt(|t| t.configs[0].value = Some("0".into())), config, MIN_ISR),
        (spoilt(|t| t.configs[0].name = "retention.sm".into()), config, "retention.sm"),
        (
            spoilt(|t| (t.configs[0].name, t.configs[0].value) = ("n".repeat(32_767), None)),
            config,
            "nn",
        ),
    ] {
        let result = cluster.create(wanted);
        let message = result.error_message.unwrap();
        assert_eq!(result.error_code, code, "{message}");
        assert!(message.contains(reason), "{message}");
    }
    assert_eq!(cluster.image.version(), version);
}

#[test]
fn topics_of_one_request_are_judged_apart_but_may_not_repeat_or_collide() {
    let mut cluster = Cluster::new(1, &[]);
    let topics = ["twice", "a.b", "twice", "a_b", "fine"].map(|name| topic(name, 1, 1));
    assert_eq!(
        codes(&mut cluster, topics.into()),
        [
            ErrorCode::INVALID_REQUEST,
            ErrorCode::NONE,
            ErrorCode::INVALID_TOPIC_EXCEPTION,
            ErrorCode::NONE
        ]
    );
    assert!(cluster.image.topics().map(|topic| &topic.name).eq(["a.b", "fine"]));
}

#[test]
fn validation_alone_creates_nothing() {
    let mut cluster = Cluster::new(1, &[]);
    let wanted = CreateTopicsRequest { validate_only: true, ..request(vec![topic("t", 2, 1)]) };
    let result = cluster.call(&wanted).topics.remove(0);
    assert_eq!((result.error_code, result.num_partitions), (ErrorCode::NONE, 2));
    assert_eq!(cluster.image.topic_named("t"), None);
}

#[test]
fn a_fenced_broker_completes_the_factor_but_starts_outside_the_isr() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.fence(&[1]);
    let placed = PartitionId { topic: cluster.create(topic("placed", 1, 3)).topic_id, index: 0 };
    let given = cluster.add_topic("given", &[&[1, 2, 3]], &[]);
    for id in [placed, given] {
        assert_eq!(cluster.partition(id).replicas.len(), 3);
        assert_eq!(cluster.state(id), "leader 2, isr [2, 3]");
    }
    cluster.fence(&[2, 3]);
    assert_eq!(cluster.create(topic("t", 1, 1)).error_code, ErrorCode::INVALID_REPLICATION_FACTOR);
}

#[test]
fn topics_that_are_created_one_by_one_spread_over_the_brokers() {
    let mut cluster = Cluster::new(6, &[]);
    for index in 0..12 {
        cluster.create(topic(&format!("t{index}"), 1, 3));
    }
    for node in (1..=6).map(NodeId) {
        let partitions = || cluster.image.partitions().map(|(_, partition)| partition);
        assert_eq!(partitions().filter(|p| p.leader == Some(node)).count(), 2);
        assert_eq!(partitions().filter(|p| p.replicas.contains(&node)).count(), 6);
    }
}

#[test]
fn the_limits_count_the_whole_request() {
    let mut cluster = Cluster::new(1, &[]);
    let half = i32::try_from(MAX_PARTITIONS_PER_REQUEST / 2).unwrap();
    let refused = codes(&mut cluster, vec![topic("a", half, 1), topic("b", half + 1, 1)]);
    assert_eq!(refused, [ErrorCode::POLICY_VIOLATION; 2]);
    let accepted = codes(&mut cluster, vec![topic("a", half, 1), topic("b", half, 1)]);
    assert_eq!(accepted, [ErrorCode::NONE; 2]);

    let padded = format!("{}1", " ".repeat(30_000));
    let bulky = |index| with_settings(topic(&format!("t{index}"), 1, 1), &[(MIN_ISR, &padded)]);
    let refused = codes(&mut cluster, (0..150).map(bulky).collect());
    assert_eq!(refused, [ErrorCode::POLICY_VIOLATION; 150]);
}

#[test]
fn a_full_cluster_takes_no_more_replicas() {
    let mut cluster = Cluster::new(1, &[]);
    let id = cluster.add_topic("t", &[&[1]], &[]);
    let replicas = vec![NodeId(2); MAX_REPLICAS_IN_CLUSTER - 1];
    cluster.image.apply(&[PartitionRecord { id, replicas, ..Default::default() }.into()]);
    let outcome = codes(&mut cluster, vec![topic("last", 1, 1), assigned("over", &[&[1]])]);
    assert_eq!(outcome, [ErrorCode::NONE, ErrorCode::POLICY_VIOLATION]);
}

#[test]
fn a_batch_that_changes_every_partition_of_a_full_cluster_fits_its_bound() {
    // Partitions with one replica cost the most per replica.
    let one = vec![NodeId(1)];
    let partition = PartitionRecord { replicas: one.clone(), isr: one, ..Default::default() };
    let overhead = record::encode_batch(&[]).unwrap().len();
    let each = record::encode_batch(&[partition.into()]).unwrap().len() - overhead;
    let room_for_other_records = 8 << 20;
    assert!(each * MAX_REPLICAS_IN_CLUSTER + room_for_other_records <= MAX_BATCH_BYTES);
}
