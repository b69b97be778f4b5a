//! The stored forms of batches and snapshots.

use std::collections::HashSet;
use std::mem::discriminant;

use bytes::Bytes;
use klamm_metadata::messages::AllocateProducerIdsRequest;
use klamm_metadata::record::{self, AclRecord, PartitionRecord, PermitRecord, QuotaRecord};
use klamm_metadata::{FormatError, Image, Reassignment};
use klamm_wire::acl::{Operation, PatternType, Permission};
use klamm_wire::messages::alter_user_scram_credentials::AlterUserScramCredentialsRequest;
use klamm_wire::messages::validate_settings::resource_type::GROUP;
use klamm_wire::quota::{Entity, Rates};
use klamm_wire::{LeaderEpoch, NodeId, PartitionId, TopicId, Uuid};
use proptest::prelude::*;

use crate::access::{acl, password};
use crate::cluster::{After, BROKER, Cluster, MIN_ISR, nodes};

fn busy_image() -> Image {
    let mut cluster = Cluster::new(3, &[(MIN_ISR, "2")]);
    let id = cluster.add_topic("t", &[&[1, 2, 3], &[3, 2, 1]], &[(MIN_ISR, "3")]);
    cluster.set((BROKER, ""), MIN_ISR, Some("1"));
    cluster.set((BROKER, "1"), "log.retention.ms", Some("1"));
    cluster.set((GROUP, "g"), "consumer.assignment.interval.ms", Some("1"));
    cluster.call(&AllocateProducerIdsRequest { node: NodeId(1), epoch: cluster.broker(1).epoch });
    cluster.restart(2, After::Wipe);
    cluster.commit(&[PermitRecord { node: NodeId(1), holder: Some("me".into()) }.into()]);
    let acl = acl(Permission::Allow, Operation::Read, PatternType::Prefixed, "t");
    let rates = Rates { produce: Some(1), fetch: None };
    cluster.commit(&[
        AclRecord { acl, exists: true }.into(),
        QuotaRecord { entity: Entity::user("u"), rates }.into(),
    ]);
    cluster.call(&AlterUserScramCredentialsRequest {
        upsertions: vec![password("u")],
        deletions: vec![],
    });
    cluster.fail_replica(2, id);
    cluster.stop(3);
    cluster.restart(9, After::Wipe);
    cluster.fence(&[3, 9]);
    cluster.unregister(9).unwrap();
    cluster.image
}

fn partition_record() -> PartitionRecord {
    PartitionRecord {
        id: PartitionId { topic: TopicId(Uuid([0xaa; 16])), index: 7 },
        replicas: nodes(&[1, 2, 3]),
        isr: nodes(&[1]),
        leader: NodeId(1),
        leader_epoch: LeaderEpoch(4),
        partition_epoch: 5,
        eligible: nodes(&[2]),
        last_known: nodes(&[3]),
        is_unled_since_recovery: true,
        reassignment: Some(Reassignment {
            from: nodes(&[3]),
            to: nodes(&[1, 2]),
            is_managed: true,
        }),
    }
}

fn with_byte(bytes: &Bytes, at: usize, value: u8) -> Bytes {
    let mut bytes = bytes.to_vec();
    bytes[at] = value;
    bytes.into()
}

#[test]
fn a_snapshot_holds_every_kind_of_state() {
    let image = busy_image();
    let snapshot = image.encode().unwrap();
    let records = record::decode_batch(snapshot.slice(10..)).unwrap();
    assert_eq!(records.iter().map(discriminant).collect::<HashSet<_>>().len(), 20);
    assert_eq!(Image::decode(snapshot), Ok(image));
    assert_eq!(Image::decode(Image::default().encode().unwrap()), Ok(Image::default()));
}

#[test]
fn the_stored_form_of_a_batch_does_not_drift() {
    let batch = record::encode_batch(&[partition_record().into()]).unwrap();
    let expected = "0000 0000000000000001 0008 0000 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 00000007 00 \
        04 00000001 00000002 00000003 02 00000001 00000001 00000004 00000005 \
        02 00000002 02 00000003 01 01 02 00000003 03 00000001 00000002 01 00 00";
    assert_eq!(format!("{batch:x}"), expected.replace(' ', ""));
}

#[test]
fn what_a_newer_release_wrote_is_refused_as_such() {
    let batch = record::encode_batch(&[partition_record().into()]).unwrap();
    let snapshot = busy_image().encode().unwrap();
    for (error, names) in [
        (record::decode_batch(with_byte(&batch, 1, 1)).unwrap_err(), "batch has version 1"),
        (record::decode_batch(with_byte(&batch, 11, 99)).unwrap_err(), "kind 99"),
        (
            record::decode_batch(with_byte(&batch, 13, 1)).unwrap_err(),
            "PartitionRecord has version 1",
        ),
        (Image::decode(with_byte(&snapshot, 1, 1)).unwrap_err(), "snapshot has version 1"),
    ] {
        let message = error.to_string();
        assert!(message.contains(names) && message.contains("newer release"), "{message}");
    }
}

#[test]
fn a_snapshot_that_is_cut_padded_or_inconsistent_is_damaged() {
    let snapshot = busy_image().encode().unwrap();
    let orphan = record::encode_batch(&[partition_record().into()]).unwrap();
    let others =
        [[&snapshot[..], &[0]].concat().into(), [&snapshot[..10], &orphan].concat().into()];
    for bytes in (0..snapshot.len()).map(|length| snapshot.slice(..length)).chain(others) {
        assert!(matches!(Image::decode(bytes), Err(FormatError::Damaged(_))));
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn a_corrupt_snapshot_is_an_error_or_some_whole_image(at: prop::sample::Index, value: u8) {
        let snapshot = busy_image().encode().unwrap();
        if let Ok(image) = Image::decode(with_byte(&snapshot, at.index(snapshot.len()), value)) {
            prop_assert_eq!(Image::decode(image.encode().unwrap()), Ok(image));
        }
    }
}
