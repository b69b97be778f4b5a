use std::sync::Arc;

use super::*;
use crate::disk::OsDisk;
use crate::sealed::{seal, unseal};
use crate::{CheckpointState, Cut, Recovery};

type Harm = fn(&Rig);

fn synced(pairs: usize) -> Rig {
    let mut rig = Rig::with_pairs(pairs);
    rig.sync();
    rig
}

#[test]
fn recovery_scans_only_from_the_recovery_point() {
    let mut rig = synced(7);
    let (syncs, clean) = (rig.disk.syncs(), CheckpointState::Intact);
    rig.crash().unwrap();
    assert_eq!(*rig.log.recovery(), Recovery { checkpoint: clean, ..Recovery::default() });
    rig.append_pairs(4, 1);
    rig.crash().unwrap();
    assert_eq!((rig.log.recovery().scanned_bytes, rig.log.recovery().cut), (4 * PAIR_BYTES, None));
    assert_eq!((rig.range(), rig.log.synced_offset()), ((0, 22), 14));
    assert_eq!((rig.disk.syncs(), rig.log.open_files()), (syncs, 0));
}

#[test]
fn a_tail_torn_at_any_byte_is_cut_and_reported() {
    for kept in 1..95 {
        let mut rig = synced(1);
        rig.append_pairs(2, 0);
        rig.edit(&segment_name(0), |bytes| bytes.truncate(bytes.len() - 95 + kept));
        rig.crash().unwrap();
        let cut = Cut { offset: 4, bytes: kept as u64, flaw: Flaw::Truncated, was_synced: false };
        assert_eq!(rig.log.recovery().cut, Some(cut));
        rig.lose_power();
        assert_eq!((rig.range(), rig.log.recovery().cut), ((0, 4), None));
    }
}

#[test]
fn segments_after_a_torn_batch_go_too() {
    let mut rig = synced(1);
    rig.append_pairs(7, 0);
    let later =
        (rig.contents(&segment_name(6)).len() + rig.contents(&segment_name(12)).len()) as u64;
    rig.flip_bit_from_end(&segment_name(0), 1);
    rig.crash().unwrap();
    let cut = Cut { offset: 4, bytes: PAIR_BYTES + later, flaw: Flaw::Checksum, was_synced: false };
    assert_eq!(rig.log.recovery().cut, Some(cut));
    assert_eq!(rig.names(), [index_name(0), segment_name(0), "checkpoint".into()]);
}

#[test]
fn a_log_that_lost_its_first_segment_before_any_sync_does_not_start_at_the_second() {
    let mut rig = Rig::with_pairs(5);
    rig.remove(&segment_name(0));
    rig.crash().unwrap();
    assert_eq!((rig.range(), rig.log.recovery().cut.unwrap().flaw), ((0, 0), Flaw::Offset(6)));
}

#[test]
fn missing_and_bad_indexes_are_rebuilt() {
    let harms: [fn(&Rig, &str); 4] = [
        |rig, name| rig.remove(name),
        |rig, name| rig.flip_bit_from_end(name, 9),
        |rig, name| rig.edit(name, |bytes| bytes.truncate(20)),
        |rig, name| rig.edit(name, |bytes| bytes[1] ^= 4),
    ];
    for (harm, base_offset) in harms.into_iter().flat_map(|harm| [(harm, 0), (harm, 6)]) {
        let mut rig = synced(6);
        let before = rig.snapshot();
        harm(&rig, &index_name(base_offset));
        rig.crash().unwrap();
        assert_eq!((rig.log.recovery().rebuilt_indexes, rig.snapshot()), (1, before));
    }
}

#[test]
fn a_lost_checkpoint_is_rebuilt_from_the_segments() {
    let harms: [(Harm, _); 3] = [
        (|rig| rig.remove("checkpoint"), Flaw::Missing),
        (|rig| rig.flip_bit_from_end("checkpoint", 9), Flaw::Checksum),
        (|rig| rig.edit("checkpoint", Vec::clear), Flaw::Truncated),
    ];
    for (harm, flaw) in harms {
        let mut rig = Rig::with_pairs(5);
        rig.append_pairs(3, 2);
        rig.log.advance_start(6).unwrap();
        rig.sync();
        let before = read_all(&rig.log);
        harm(&rig);
        rig.crash().unwrap();
        assert_eq!(rig.log.recovery().checkpoint, CheckpointState::Lost(flaw));
        assert_eq!((read_all(&rig.log), rig.log.stored_high_watermark()), (before, 6));
        assert_eq!(rig.log.end_of_epoch(LeaderEpoch(1)), (Some(LeaderEpoch(0)), 10));
        rig.lose_power();
        assert_eq!(rig.log.recovery().checkpoint, CheckpointState::Intact);
    }
}

#[test]
fn segments_alone_are_enough() {
    let mut rig = synced(3);
    rig.append_pairs(5, 0);
    rig.log.advance_start(6).unwrap();
    rig.sync();
    rig.names().iter().filter(|name| !name.ends_with(".log")).for_each(|name| rig.remove(name));
    rig.crash().unwrap();
    assert_eq!((rig.range(), rig.log.recovery().cut), ((6, 16), None));
}

#[test]
fn damage_below_the_recovery_point_is_refused_until_it_is_salvaged() {
    let harms: [(Harm, _, _); 6] = [
        (|rig| rig.remove(&segment_name(0)), (0, Flaw::Missing), 0),
        (|rig| rig.remove(&segment_name(12)), (12, Flaw::Missing), 12),
        (|rig| rig.edit(&segment_name(6), |bytes| bytes[20] ^= 1), (6, Flaw::Checksum), 6),
        (|rig| rig.edit(&segment_name(12), |bytes| bytes.truncate(150)), (12, Flaw::Truncated), 14),
        (|rig| harm_batch_and(rig, &index_name(6)), (10, Flaw::Checksum), 10),
        (|rig| harm_batch_and(rig, "checkpoint"), (10, Flaw::Checksum), 10),
    ];
    fn harm_batch_and(rig: &Rig, other: &str) {
        rig.flip_bit_from_end(&segment_name(6), 1);
        rig.flip_bit_from_end(other, 1);
    }
    let all_but_indexes = |rig: &Rig| {
        rig.snapshot().into_iter().filter(|(_, name)| !name.ends_with(".index")).collect::<Vec<_>>()
    };
    for (harm, found, end) in harms {
        let mut rig = synced(8);
        let original = read_all(&rig.log);
        harm(&rig);
        let before = all_but_indexes(&rig);
        assert_eq!(damage(rig.crash()), found);
        assert_eq!(all_but_indexes(&rig), before);
        rig.salvage();
        assert_eq!(
            rig.log.recovery().cut.map(|cut| (cut.offset, cut.was_synced)),
            Some((end, true))
        );
        rig.lose_power();
        assert!(rig.range() == (0, end) && original.starts_with(&read_all(&rig.log)));
    }
}

#[test]
fn salvage_finds_a_changed_epoch_which_no_checksum_covers() {
    let mut rig = synced(3);
    rig.flip_bit_from_end(&segment_name(0), PAIR_BYTES - 15);
    rig.salvage();
    assert_eq!((rig.range(), rig.log.last_epoch()), ((0, 4), Some(LeaderEpoch(0))));
}

#[test]
fn a_newer_version_of_any_file_is_refused_untouched() {
    for name in ["checkpoint".into(), segment_name(0), segment_name(12), index_name(6)] {
        let mut rig = synced(4);
        rig.append_pairs(4, 0);
        rig.remove(&index_name(0));
        rig.flip_bit_from_end(&segment_name(6), 1);
        rig.edit(&name, |bytes| {
            let is_sealed = |len: &usize| unseal(bytes[..*len].to_vec().into(), 1).is_ok();
            let len = (0..=bytes.len()).find(is_sealed).unwrap();
            let newer = seal(2, &bytes[2..len - 4]);
            bytes[..len].copy_from_slice(&newer);
        });
        let before = rig.snapshot();
        for open in [Log::open, Log::salvage] {
            let refusal = open(rig.disk.mount(), DIR, small_segments(), 0).unwrap_err().to_string();
            assert!(refusal.contains(&format!("{name} has format version 2")), "{refusal}");
            assert_eq!(rig.snapshot(), before);
        }
    }
}

#[test]
fn foreign_files_are_left_alone() {
    let mut rig = synced(2);
    let foreign = ["-0000000000000000001.log", "00000000000000000004.log.bak", "4.log", "notes"];
    for name in foreign {
        rig.disk.mount().create(&Path::new(DIR).join(name)).unwrap();
    }
    rig.crash().unwrap();
    rig.log.reset_to(0).unwrap();
    assert_eq!(
        rig.names().into_iter().filter(|name| name != "checkpoint").collect::<Vec<_>>(),
        foreign
    );
}

#[test]
fn a_log_lives_through_all_its_operations_on_a_real_disk() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("partition");
    let open = || Log::open(Arc::new(OsDisk), &dir, small_segments(), 0).unwrap();
    let append = |log: &mut Log, sequence, epoch| {
        log.append_as_leader(&produced(1, 0, sequence), LeaderEpoch(epoch), 0).unwrap()
    };
    let mut log = open();
    (0..10).for_each(|batch| assert!(!append(&mut log, 2 * batch, 0).duplicate));
    log.advance_start(7).unwrap();
    log.sync(12).unwrap();
    log.truncate_to(15).unwrap();
    append(&mut log, 14, 1);
    let intact = read_all(&log);
    append(&mut log, 16, 1);
    drop(log);
    let last = std::fs::File::options().write(true).open(dir.join(segment_name(12))).unwrap();
    last.set_len(last.metadata().unwrap().len() - 5).unwrap();

    let mut log = open();
    assert_eq!(log.recovery().cut.map(|cut| (cut.offset, cut.bytes)), Some((16, 90)));
    assert_eq!((read_all(&log), log.start_offset(), log.stored_high_watermark()), (intact, 7, 12));
    assert!(append(&mut log, 8, 1).duplicate && !dir.join(segment_name(0)).exists());
    log.reset_to(40).unwrap();
    assert_eq!((open().start_offset(), open().end_offset()), (40, 40));
}
