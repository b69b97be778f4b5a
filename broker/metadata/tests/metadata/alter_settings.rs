use klamm_wire::messages::alter_configs::{
    AlterConfigsRequest, AlterConfigsResource, AlterableConfig,
};
use klamm_wire::messages::incremental_alter_configs::IncrementalAlterConfigsRequest;
use klamm_wire::{ErrorCode, NodeId};

use crate::cluster::{BROKER, Cluster, MIN_ISR, TOPIC, edit, overrides};

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const RETENTION: &str = "retention.ms";
const DEFAULT_RETENTION: &str = "log.retention.ms";

#[test]
fn an_incremental_change_touches_only_what_it_names() {
    let (mut cluster, id) = Cluster::with_partition(&[(RETENTION, "1"), ("retention.bytes", "2")]);
    let before = cluster.image.clone();
    let steps = [
        ("segment.ms", SET, Some("1000")),
        (RETENTION, DELETE, None),
        ("cleanup.policy", APPEND, Some("compact")),
    ];
    assert_eq!(cluster.call(&edit((TOPIC, "t"), &steps)).responses[0].error_message, None);
    let expected =
        [("segment.ms", "1000"), ("retention.bytes", "2"), ("cleanup.policy", "delete,compact")];
    assert_eq!(cluster.image.topic(id.topic).unwrap().overrides, overrides(&expected));
    assert_eq!(cluster.image.changed_partitions(&before), [id]);

    let version = cluster.image.version();
    cluster.call(&edit((TOPIC, "t"), &steps));
    assert_eq!(cluster.image.version(), version);
}

#[test]
fn the_older_request_replaces_every_override() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
    cluster.alter_isr(id, &[1]);
    let configs = vec![AlterableConfig { name: RETENTION.into(), value: Some("7".into()) }];
    let resource =
        AlterConfigsResource { resource_type: TOPIC, resource_name: "t".into(), configs };
    let request = AlterConfigsRequest { resources: vec![resource], validate_only: false };
    assert_eq!(cluster.call(&request).responses[0].error_code, ErrorCode::NONE);
    assert_eq!(cluster.image.topic(id.topic).unwrap().overrides, overrides(&[(RETENTION, "7")]));
    assert_eq!(cluster.state(id), "leader 1, isr [1]");
}

#[test]
fn one_broker_and_the_cluster_have_overrides_of_their_own() {
    let mut cluster = Cluster::new(2, &[]);
    assert_eq!(cluster.set((BROKER, "1"), DEFAULT_RETENTION, Some("1")), ErrorCode::NONE);
    assert_eq!(cluster.set((BROKER, ""), DEFAULT_RETENTION, Some("2")), ErrorCode::NONE);
    assert_eq!(*cluster.image.broker_overrides(NodeId(1)), overrides(&[(DEFAULT_RETENTION, "1")]));
    assert!(cluster.image.broker_overrides(NodeId(2)).is_empty());
    assert_eq!(*cluster.image.cluster_overrides(), overrides(&[(DEFAULT_RETENTION, "2")]));
}

#[test]
fn a_resource_with_one_bad_step_does_not_change() {
    let (mut cluster, _) = Cluster::with_partition(&[]);
    let version = cluster.image.version();
    let good = (RETENTION, SET, Some("1"));
    let for_broker = [(DEFAULT_RETENTION, SET, Some("1"))];
    let mut twice = edit((TOPIC, "t"), &[good]);
    twice.resources.push(twice.resources[0].clone());
    let dry_run =
        IncrementalAlterConfigsRequest { validate_only: true, ..edit((TOPIC, "t"), &[good]) };
    let invalid = ErrorCode::INVALID_REQUEST;
    for (request, code) in [
        (edit((TOPIC, "t"), &[good, (MIN_ISR, SET, Some("many"))]), ErrorCode::INVALID_CONFIG),
        (edit((TOPIC, "t"), &[good, ("unheard.of", SET, Some("1"))]), ErrorCode::INVALID_CONFIG),
        (edit((TOPIC, "t"), &[good, (MIN_ISR, APPEND, Some("1"))]), ErrorCode::INVALID_CONFIG),
        (edit((TOPIC, "t"), &[good, (MIN_ISR, SET, None)]), invalid),
        (edit((TOPIC, "t"), &[good, (MIN_ISR, 9, Some("1"))]), invalid),
        (edit((TOPIC, "t"), &[good, good]), invalid),
        (edit((TOPIC, "t"), &vec![good; 10_001]), ErrorCode::POLICY_VIOLATION),
        (edit((TOPIC, "none"), &[good]), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (edit((TOPIC, ""), &[good]), invalid),
        (edit((BROKER, "one"), &for_broker), invalid),
        (edit((BROKER, "9"), &for_broker), ErrorCode::BROKER_ID_NOT_REGISTERED),
        (edit((BROKER, ""), &[("node.id", SET, Some("1"))]), invalid),
        (edit((99, "t"), &[good]), invalid),
        (twice, invalid),
        (dry_run, ErrorCode::NONE),
    ] {
        let reply = cluster.call(&request);
        assert_eq!(reply.responses.len(), request.resources.len());
        for response in reply.responses {
            assert_eq!(response.error_code, code, "{:?}", response.error_message);
            assert_eq!(response.error_message.is_none(), code.is_ok());
        }
    }
    assert_eq!(cluster.image.version(), version);
}
