use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_client::{ConfigChange, NewTopic, PartitionDescription, TopicDescription};
use klamm_crds::{KafkaCluster, KafkaClusterSpec, PAUSED_ANNOTATION, Topic, TopicStatus};
use klamm_wire::{
    LeaderEpoch, NodeId, TopicId, Uuid,
    messages::rebalance::{AlterRebalanceRequest, DescribeRebalanceResponse, action},
};
use kube::{ResourceExt, core::DeserializeGuard};
use serde_json::{Value, json};

use super::{
    ownership::{Deletion, deletion, needs_finalizer},
    plan::{Live, Plan, Step, plan, status},
};
use crate::{
    cluster_ref::Referent,
    deletion::has_waited_enough,
    directory::Standing,
    moves,
    report::Problem,
    rivalry::{competes, conflict},
};

const ID: TopicId = TopicId(Uuid([7; 16]));

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn cluster(replicas: i32) -> KafkaCluster {
    KafkaCluster::new("main", KafkaClusterSpec { replicas, ..Default::default() })
}

fn fresh(mut spec: Value) -> Topic {
    spec["clusterRef"] = json!({"name": "main"});
    Topic::new("payments", serde_json::from_value(spec).unwrap())
}

/// A resource that manages the topic that `live` describes.
fn managing(spec: Value) -> Topic {
    let status = TopicStatus {
        topic_id: Some(ID.to_string()),
        replication_factor: Some(2),
        ..Default::default()
    };
    Topic { status: Some(status), ..fresh(spec) }
}

/// Three partitions of two replicas.
fn live(overrides: &[(&str, &str)]) -> Live {
    let partition = |index| PartitionDescription {
        index,
        leader: Some(NodeId(0)),
        leader_epoch: LeaderEpoch(0),
        replicas: vec![NodeId(0), NodeId(1)],
        isr: vec![NodeId(0), NodeId(1)],
        offline: Vec::new(),
    };
    let partitions = (0..3).map(partition).collect();
    Live {
        description: TopicDescription {
            name: "payments".into(),
            id: ID,
            internal: false,
            partitions,
        },
        overrides: overrides.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        rebalance: Some(DescribeRebalanceResponse::default()),
    }
}

fn against(topic: &Topic, live: &Live) -> Plan {
    plan(topic, &cluster(3), Some(live))
}

fn reasons(plan: &Plan) -> Vec<&str> {
    plan.problems.iter().map(|problem| problem.reason).collect()
}

fn set(name: &str, value: &str) -> ConfigChange {
    ConfigChange::Set { name: name.into(), value: value.into() }
}

fn change_factor(factor: i32) -> Step {
    let (action, factors) = (action::START, vec![moves::factor("payments", factor)]);
    let (throttle, keeps_throttle) = (50 << 20, true);
    Step::ChangeFactor(AlterRebalanceRequest {
        action,
        factors,
        throttle,
        keeps_throttle,
        ..Default::default()
    })
}

/// In a rebalance that is to give the topic the `ordered` factor, or else only moves it.
fn moving(mut live: Live, ordered: Option<i32>, replicas: i32, in_sync: i32) -> Live {
    for partition in &mut live.description.partitions {
        partition.replicas = (0..replicas).map(NodeId).collect();
        partition.isr = (0..in_sync).map(NodeId).collect();
    }
    let factors = Vec::from_iter(ordered.map(|factor| moves::factor("payments", factor)));
    let rebalance = DescribeRebalanceResponse { is_running: true, factors, ..Default::default() };
    Live { rebalance: Some(rebalance), ..live }
}

fn delete(name: &str) -> ConfigChange {
    ConfigChange::Delete { name: name.into() }
}

#[test]
fn a_missing_topic_is_created_whole_with_the_clusters_default_factor() {
    let topic = fresh(json!({
        "topicName": "Pay_ments", "partitions": 6, "minInSyncReplicas": 2,
        "config": {"retention.ms": 86_400_000},
    }));
    let configs = [("min.insync.replicas", "2"), ("retention.ms", "86400000")];
    let expected = NewTopic {
        name: "Pay_ments".into(),
        partitions: Some(6),
        replication_factor: Some(3),
        configs: configs.map(|(name, value)| (name.into(), value.into())).into(),
    };
    assert_eq!(plan(&topic, &cluster(5), None).steps, [Step::Create(expected)]);
}

#[test]
fn a_topic_that_cannot_be_as_specified_is_not_created() {
    for (spec, reason) in [
        (json!({"replicationFactor": 3}), "NotEnoughBrokers"),
        (json!({"minInSyncReplicas": 2}), "MinInSyncReplicasTooHigh"),
        (json!({"config": {"retention": {"ms": 1}}}), "InvalidConfig"),
    ] {
        let plan = plan(&fresh(spec), &cluster(1), None);
        assert_eq!((plan.steps.len(), reasons(&plan)), (0, vec![reason]));
    }
}

#[test]
fn an_existing_topic_is_brought_to_its_spec_as_far_as_is_possible() {
    let configure = |change| vec![Step::Configure(vec![change])];
    for (spec, steps, problems) in [
        (json!({}), vec![], vec![]),
        (json!({"partitions": 3, "replicationFactor": 2}), vec![], vec![]),
        (json!({"partitions": 4}), vec![Step::GrowTo(4)], vec![]),
        (json!({"partitions": 2}), vec![], vec!["TooManyPartitions"]),
        (json!({"minInSyncReplicas": 2}), configure(set("min.insync.replicas", "2")), vec![]),
        (
            json!({"partitions": 4, "replicationFactor": 1}),
            vec![Step::GrowTo(4), change_factor(1)],
            vec!["ChangingReplicationFactor"],
        ),
    ] {
        let plan = against(&fresh(spec.clone()), &live(&[]));
        assert_eq!((&plan.steps, reasons(&plan), plan.manages), (&steps, problems, true), "{spec}");
    }
}

#[test]
fn min_isr_is_not_raised_above_the_copies_that_exist() {
    let plan = against(&managing(json!({"minInSyncReplicas": 3})), &live(&[]));
    assert_eq!((plan.steps.len(), reasons(&plan)), (0, vec!["MinInSyncReplicasTooHigh"]));
}

#[test]
fn min_isr_rises_after_the_factor() {
    let mut cluster = cluster(3);
    let defaults = json!({"topicDefaults": {"replicationFactor": 3, "minInSyncReplicas": 2}});
    cluster.status = serde_json::from_value(defaults).unwrap();
    let name = "min.insync.replicas";
    for (min_isr, raise) in [(Some(2), set(name, "2")), (None, delete(name))] {
        let topic = managing(json!({"replicationFactor": 3, "minInSyncReplicas": min_isr}));
        let before = live(&[(name, "1")]);
        for (live, steps, factor) in [
            (before.clone(), vec![change_factor(3)], 2),
            (moving(before.clone(), Some(3), 3, 2), vec![], 2),
            (moving(before.clone(), Some(3), 3, 3), vec![Step::Configure(vec![raise])], 3),
        ] {
            let plan = plan(&topic, &cluster, Some(&live));
            assert_eq!((plan.steps, plan.factor), (steps, Some(factor)));
            assert_eq!(plan.problems.is_empty(), factor == 3);
        }
    }
}

#[test]
fn min_isr_falls_before_the_factor() {
    let topic = managing(json!({"replicationFactor": 1, "minInSyncReplicas": 1}));
    let lower = Step::Configure(vec![set("min.insync.replicas", "1")]);
    let plan = against(&topic, &live(&[("min.insync.replicas", "2")]));
    assert_eq!(plan.steps, [lower, change_factor(1)]);
}

#[test]
fn a_move_is_no_change_of_factor_and_a_revert_joins_the_rebalance_at_its_throttle() {
    let mut mixed = live(&[]);
    mixed.description.partitions[0].replicas.push(NodeId(2));
    for (wanted, live, steps) in [
        (2, moving(live(&[]), None, 3, 2), vec![]),
        (3, moving(live(&[]), None, 3, 2), vec![change_factor(3)]),
        (2, moving(live(&[]), Some(3), 2, 2), vec![change_factor(2)]),
        (2, mixed, vec![change_factor(2)]),
    ] {
        let plan = against(&managing(json!({"replicationFactor": wanted})), &live);
        assert_eq!((plan.problems.len(), plan.factor), (steps.len(), Some(2)));
        assert_eq!(plan.steps, steps);
    }
}

#[test]
fn a_change_of_factor_that_does_not_get_on_says_why() {
    let mut by_hand = cluster(3);
    by_hand.spec.rebalance.auto = Some(false);
    let mut outpaced = moving(live(&[]), Some(3), 3, 2);
    outpaced.rebalance.as_mut().unwrap().is_outpaced = true;
    for (cluster, live, reason) in [
        (cluster(2), live(&[]), "NotEnoughBrokers"),
        (by_hand, live(&[]), "RebalanceNotAutomatic"),
        (cluster(3), Live { rebalance: None, ..live(&[]) }, "ChangingReplicationFactor"),
        (cluster(3), outpaced, "ThrottleTooLow"),
    ] {
        let plan = plan(&managing(json!({"replicationFactor": 3})), &cluster, Some(&live));
        assert_eq!((plan.steps.len(), reasons(&plan)), (0, vec![reason]));
    }
}

#[test]
fn undoing_drift_leaves_throttles_alone() {
    let topic = managing(json!({"config": {"retention.ms": 1000}}));
    let drifted = live(&[
        ("retention.ms", "5"),
        ("retention.bytes", "9"),
        ("leader.replication.throttled.replicas", "0:1"),
        ("follower.replication.throttled.replicas", "0:2"),
    ]);
    let changes = vec![set("retention.ms", "1000"), delete("retention.bytes")];
    assert_eq!(against(&topic, &drifted).steps, [Step::Configure(changes)]);
}

#[test]
fn another_spelling_is_no_drift() {
    for (wanted, described, is_drift) in [
        ("compact, delete", "compact,delete", false),
        ("TRUE", "true", false),
        ("0.50", "0.5", false),
        ("1", "1.0", false),
        ("9223372036854775806", "9223372036854775807", true),
        ("compact", "compact,delete", true),
    ] {
        let plan = against(&managing(json!({"config": {"a": wanted}})), &live(&[("a", described)]));
        assert_eq!(!plan.steps.is_empty(), is_drift, "{wanted} and {described}");
    }
}

#[test]
fn adoption_does_not_drop_a_retention_setting_that_the_spec_is_silent_on() {
    let precious = live(&[("retention.ms", "-1"), ("segment.ms", "60000")]);
    let plan = against(&fresh(json!({"partitions": 9})), &precious);
    assert_eq!(
        (plan.steps.len(), reasons(&plan), plan.manages),
        (0, vec!["AdoptionUnsafe"], false)
    );
    assert!(plan.problems[0].message.contains("retention.ms=-1"));

    let plan = against(&fresh(json!({"config": {"retention.ms": -1}})), &precious);
    assert_eq!(plan.steps, [Step::Configure(vec![delete("segment.ms")])]);
}

#[test]
fn a_partition_without_a_leader_is_named() {
    let mut offline = live(&[]);
    offline.description.partitions[1].leader = None;
    let plan = against(&managing(json!({})), &offline);
    assert_eq!(plan.problems[0].message, "These partitions have no leader: 1");
}

#[test]
fn a_second_pass_yields_the_same_status_and_no_event() {
    let mut topic = fresh(json!({}));
    let (first, notice) = status(&topic, TopicStatus::default(), &[], at(1));
    assert!(notice.is_some());
    topic.status = Some(first.clone());
    assert_eq!(status(&topic, TopicStatus::default(), &[], at(2)), (first, None));
}

#[test]
fn of_two_resources_for_one_topic_the_older_wins_and_the_other_says_so() {
    let named = |name: &str, second, mut topic: Topic| {
        topic.metadata.name = Some(name.into());
        topic.metadata.creation_timestamp = Some(Time(at(second)));
        topic
    };
    let spec = || json!({"topicName": "t"});
    for (winner, loser) in [
        (named("z", 1, fresh(spec())), named("a", 2, managing(spec()))),
        (named("z", 1, managing(spec())), named("a", 1, fresh(spec()))),
        (named("a", 1, fresh(spec())), named("t", 1, fresh(json!({})))),
    ] {
        assert!(competes(&winner, &loser) && !competes(&winner, &winner));
        assert_eq!(conflict(&winner, [&loser].into_iter()), None);
        let message = conflict(&loser, [&winner].into_iter()).unwrap().message;
        assert!(message.contains(&format!("resource {} has", winner.metadata.name.unwrap())));
    }

    let (holder, mut latecomer) = (named("a", 2, managing(spec())), named("a", 1, fresh(spec())));
    latecomer.metadata.namespace = Some("newly-allowed".into());
    assert_eq!(conflict(&holder, [&latecomer].into_iter()), None);
    assert!(conflict(&latecomer, [&holder].into_iter()).is_some());

    let mut elsewhere = named("b", 1, fresh(spec()));
    elsewhere.spec.cluster_ref.name = "other".into();
    assert!(!competes(&named("a", 2, fresh(spec())), &elsewhere));
}

#[test]
fn a_topic_is_deleted_only_by_its_id_and_only_when_asked() {
    let there = Referent::Found(Box::new(cluster(3)));
    let deleting = || json!({"deletionPolicy": "Delete"});
    assert_eq!(deletion(&managing(deleting()), &there, &[]), Deletion::Delete(ID));
    assert_eq!(deletion(&managing(json!({})), &there, &[]), Deletion::LetGo);
    assert_eq!(deletion(&fresh(deleting()), &there, &[]), Deletion::LetGo);
}

#[test]
fn renaming_a_resource_does_not_delete_its_topic() {
    let there = Referent::Found(Box::new(cluster(3)));
    let mut old = managing(json!({"deletionPolicy": "Delete"}));
    old.metadata.creation_timestamp = Some(Time(at(5)));
    for (topic_name, created, is_leaving, expected) in [
        ("payments", 9, false, Deletion::HandOver("renamed".into())),
        ("payments", 1, false, Deletion::HandOver("renamed".into())),
        ("payments", 9, true, Deletion::Delete(ID)),
        ("payments", 1, true, Deletion::LetGo),
        ("refunds", 9, false, Deletion::Delete(ID)),
    ] {
        let mut other = fresh(json!({"topicName": topic_name}));
        other.metadata.name = Some("renamed".into());
        other.metadata.creation_timestamp = Some(Time(at(created)));
        other.metadata.deletion_timestamp = is_leaving.then(|| Time(at(10)));
        assert_eq!(deletion(&old, &there, &[old.clone(), other]), expected);
    }
}

#[test]
fn the_finalizer_waits_for_a_cluster_that_is_down_but_not_for_one_that_is_gone() {
    let topic = managing(json!({"deletionPolicy": "Delete"}));
    let mut leaving = cluster(3);
    leaving.metadata.deletion_timestamp = Some(Time(at(1)));
    for (cluster, expected) in
        [(Some(cluster(3)), Deletion::Delete(ID)), (Some(leaving), CUT_OFF), (None, CUT_OFF)]
    {
        assert_eq!(deletion(&topic, &referent(&topic, cluster), &[]), expected);
    }
}

const CUT_OFF: Deletion = Deletion::Keep("its cluster is gone, or does not allow this namespace");

fn referent(topic: &Topic, cluster: Option<KafkaCluster>) -> Referent {
    Referent::new(topic, cluster.map(|cluster| DeserializeGuard(Ok(cluster))).as_ref())
}

#[test]
fn a_namespace_that_is_not_allowed_neither_deletes_a_topic_nor_inherits_it() {
    let in_namespace = |namespace: &str, mut topic: Topic| {
        topic.metadata.namespace = Some(namespace.into());
        topic.spec.cluster_ref.namespace = Some("kafka".into());
        topic
    };
    let topic = in_namespace("shop", managing(json!({"deletionPolicy": "Delete"})));
    let all = [topic.clone(), in_namespace("bank", fresh(json!({})))];
    for (allowed, expected) in [
        (&["bank"][..], CUT_OFF),
        (&["shop"], Deletion::Delete(ID)),
        (&["shop", "bank"], Deletion::HandOver("bank/payments".into())),
    ] {
        let mut cluster = cluster(3);
        cluster.metadata.namespace = Some("kafka".into());
        cluster.spec.allowed_namespaces = allowed.iter().map(ToString::to_string).collect();
        assert_eq!(deletion(&topic, &referent(&topic, Some(cluster)), &all), expected);
    }
}

#[test]
fn deleting_a_paused_resource_keeps_its_topic_and_waits_for_nothing() {
    let mut topic = managing(json!({"deletionPolicy": "Delete"}));
    topic.annotations_mut().insert(PAUSED_ANNOTATION.into(), "true".into());
    let unreadable = Referent::Unreadable(Problem::wait("ClusterNotAvailable", ""));
    for referent in [referent(&topic, Some(cluster(3))), unreadable] {
        assert_eq!(deletion(&topic, &referent, &[]), Deletion::Keep("this resource is paused"));
    }
}

#[test]
fn only_a_resource_with_a_topic_to_delete_has_a_finalizer() {
    let (deleting, problem) = (|| json!({"deletionPolicy": "Delete"}), || Problem::wait("", ""));
    for (topic, standing, expected) in [
        (fresh(deleting()), Standing::Served(Box::new(cluster(3))), Some(true)),
        (managing(json!({})), Standing::Served(Box::new(cluster(3))), Some(false)),
        (managing(deleting()), Standing::Blocked(problem()), Some(true)),
        (fresh(deleting()), Standing::Blocked(problem()), Some(false)),
        (managing(deleting()), Standing::Excluded(problem()), Some(false)),
        (managing(deleting()), Standing::Paused(problem()), None),
    ] {
        assert_eq!(needs_finalizer(&topic, &standing), expected, "{standing:?}");
    }
}

#[test]
fn a_blocked_deletion_outwaits_a_restart_before_it_gives_way_to_its_namespace() {
    let mut topic = managing(json!({"deletionPolicy": "Delete"}));
    topic.metadata.deletion_timestamp = Some(Time(at(100)));
    assert_eq!([129, 130].map(|second| has_waited_enough(&topic, at(second))), [false, true]);
}
