use bytes::Bytes;
use klamm_wire::batch::{BatchBuilder, BatchHeader, Compression};
use klamm_wire::messages::fetch::PartitionData;
use klamm_wire::{LeaderEpoch, NodeId, ProducerId};

use super::ledger::History;

const NODE: NodeId = NodeId(1);

/// Two records.
fn batch(offset: i64, sequence: i32) -> Bytes {
    let builder = BatchBuilder::new(Compression::None).base_offset(offset);
    let mut builder = builder.producer(ProducerId(7), 0, sequence);
    builder.push(0, None, Some(b"a"), &[]);
    builder.push(0, None, Some(b"b"), &[]);
    builder.build().unwrap()
}

fn acknowledge(history: &mut History, offset: i64, sequence: i32) -> Result<(), String> {
    history.acknowledged(NODE, &BatchHeader::parse(&batch(0, sequence)).unwrap(), offset)
}

fn read(history: &mut History, at: i64, records: Bytes, limit: i64) -> Result<i64, String> {
    let data =
        PartitionData { high_watermark: limit, records: Some(records), ..Default::default() };
    history.fetched(NODE, (at, LeaderEpoch(3)), &data)
}

/// Holds sequences 2 and 3 at offsets 10 and 11.
fn history() -> History {
    let mut history = History::default();
    acknowledge(&mut history, 10, 2).unwrap();
    history
}

#[test]
fn a_read_that_matches_the_acknowledgement_passes() {
    assert_eq!(read(&mut history(), 11, batch(10, 2), 12), Ok(12));
}

#[test]
fn every_kind_of_bad_read_is_caught() {
    let mut damaged = batch(10, 2).to_vec();
    *damaged.last_mut().unwrap() ^= 1;
    for (at, records, limit, fault) in [
        (10, batch(10, 4), 20, "two values"),
        (11, batch(11, 4), 20, "two values"),
        (9, batch(9, 0), 20, "two values"),
        (12, batch(12, 2), 20, "stored twice"),
        (8, batch(8, 2), 20, "stored twice"),
        (12, batch(12, 0), 20, "out of order"),
        (8, batch(8, 4), 20, "out of order"),
        (10, batch(10, 2), 11, "at high watermark 11"),
        (8, batch(10, 2), 20, "in place of 8"),
        (10, damaged.into(), 20, "bad batch"),
    ] {
        let error = read(&mut history(), at, records, limit).unwrap_err();
        assert!(error.contains(fault), "{error:?} does not say {fault:?}");
    }
}

#[test]
fn a_hole_in_a_sequence_is_caught() {
    let mut history = history();
    assert!(history.check_sequences().unwrap_err().contains("lacks sequence 0"));
    acknowledge(&mut history, 4, 0).unwrap();
    assert_eq!(history.check_sequences(), Ok(()));
}

#[test]
fn only_a_deposed_leader_may_name_an_older_latest_offset() {
    let mut history = history();
    read(&mut history, 10, batch(10, 2), 12).unwrap();
    let floor = history.floor();
    assert_eq!(history.latest(&floor, LeaderEpoch(2), 10), Ok(()));
    assert!(history.latest(&floor, LeaderEpoch(3), 10).is_err());
    assert!(history.latest(&floor, LeaderEpoch(4), 11).is_err());
    assert_eq!(history.latest(&floor, LeaderEpoch(4), 12), Ok(()));
}
