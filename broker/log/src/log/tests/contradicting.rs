//! Files whose checksums are right, but which contradict each other. Fuzzing found these.

use crc_fast::crc32_iscsi as crc32c;

use super::keyed::{MEMORY, compacted, keyed, try_compact};
use super::*;
use crate::checkpoint::Checkpoint;
use crate::folder::Name;
use crate::index::{Mark, file_len};
use crate::segment_header::SegmentHeader;

fn rewrite_checkpoint(rig: &Rig, change: impl FnOnce(&mut Checkpoint)) {
    let len = rig.contents("checkpoint").len() as u64;
    let mut checkpoint = Checkpoint::read(&rig.log.folder, Name::Checkpoint, len).unwrap().unwrap();
    change(&mut checkpoint);
    rig.edit("checkpoint", |bytes| *bytes = checkpoint.encode().to_vec());
}

fn rewrite_header(rig: &Rig, base_offset: i64, change: impl FnOnce(&mut SegmentHeader)) {
    let file = rig.log.folder.open(Name::Segment(base_offset)).unwrap();
    let (mut header, _) = SegmentHeader::read(&file, u64::MAX).unwrap().unwrap();
    change(&mut header);
    file.write(0, &header.encode()).unwrap();
}

fn rewrite_mark(rig: &Rig, number: u64, change: impl FnOnce(&mut Mark)) {
    let file = rig.log.folder.open(Name::Index(0, 0)).unwrap();
    let mut mark = Mark::decode(&mut file.read(file_len(number), 24).unwrap().unwrap()).unwrap();
    change(&mut mark);
    let mut entry = Vec::new();
    mark.encode(&mut entry);
    entry.extend(crc32c(&entry).to_be_bytes());
    file.write(file_len(number), &entry).unwrap();
}

/// One segment of five pairs, with marks at 2, 4, 6 and 8.
fn one_segment() -> Rig {
    let mut rig = Rig::new(LogConfig { segment_bytes: 1 << 20, ..small_segments() });
    rig.append_pairs(5, 0);
    rig.sync();
    rig
}

#[test]
fn batches_that_end_elsewhere_than_the_checkpoint_says_are_damage_and_no_empty_read() {
    for (claimed_end, offset, expected) in
        [(11, 10, (10, Flaw::Truncated)), (9, 8, (8, Flaw::Malformed))]
    {
        let mut rig = one_segment();
        rewrite_checkpoint(&rig, |it| {
            (it.offsets.recovery_point, it.offsets.high_watermark) = (claimed_end, claimed_end);
            it.segments[0].0.end.offset = claimed_end;
        });
        rig.crash().unwrap();
        assert_eq!(rig.read(0).unwrap()[..4], [0, 2, 4, 6]);
        assert_eq!(damage(rig.read(offset)), expected);
    }
}

#[test]
fn a_mark_outside_its_segment_is_stepped_over() {
    let changes: [fn(&mut Mark); 4] = [
        |mark| mark.position = 1 << 40,
        |mark| mark.position = 0,
        |mark| mark.offset = -1,
        |mark| mark.offset = 1 << 40,
    ];
    for (number, change) in (0..4).flat_map(|number| changes.map(|change| (number, change))) {
        let mut rig = one_segment();
        let written = read_all(&rig.log);
        rewrite_mark(&rig, number, change);
        rig.crash().unwrap();
        for offset in 0..10 {
            assert_eq!(rig.read(offset).unwrap()[0], offset / 2 * 2, "mark {number}");
        }
        rig.log.truncate_to(6).unwrap();
        rig.append_pairs(2, 0);
        assert_eq!(read_all(&rig.log), written, "mark {number}");
    }
}

#[test]
fn a_truncation_keeps_no_mark_that_points_past_the_cut() {
    let mut rig = one_segment();
    rewrite_mark(&rig, 0, |mark| mark.position += 3 * PAIR_BYTES);
    rig.crash().unwrap();
    rig.log.truncate_to(4).unwrap();
    rig.append_pairs(1, 0);
    assert_eq!(rig.read(2).unwrap(), [2, 4]);
}

#[test]
fn a_compacted_segment_must_cover_the_offsets_of_those_that_it_replaced() {
    let mut rig = one_segment();
    rewrite_header(&rig, 0, |header| header.generation = 1);
    let len = rig.log.segments[0].summary.end.position;
    rig.log.folder.open(Name::Segment(0)).unwrap().set_len(len - PAIR_BYTES).unwrap();
    assert_eq!(damage(rig.crash()), (8, Flaw::Truncated));

    let mut rig = one_segment();
    rewrite_header(&rig, 0, |header| (header.generation, header.first_offset) = (1, 2));
    let start = usize::try_from(rig.log.segments[0].summary.start.position).unwrap();
    rig.edit(&segment_name(0), |bytes| drop(bytes.drain(start..start + pair().len())));
    assert_eq!(damage(rig.crash()), (0, Flaw::Offset(2)));
}

#[test]
fn the_last_generation_is_damage_to_a_compaction() {
    let mut rig = Rig::new(compacted());
    rig.append(keyed(BatchBuilder::new(Compression::None), "a=1 a=2"), 0).unwrap();
    rig.sync();
    rewrite_header(&rig, 0, |header| header.generation = u64::MAX);
    rig.crash().unwrap();
    assert_eq!(damage(try_compact(&mut rig.log, MEMORY, 10)), (0, Flaw::Malformed));
}
