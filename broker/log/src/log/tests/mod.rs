//! Scenario tests, and what they share.

mod appending;
mod compacting;
mod contradicting;
mod idempotence;
mod keyed;
mod model;
mod random_compactions;
mod reading;
mod recovering;
mod retaining;
mod syncing;
mod transacting;
mod truncating;

use std::path::Path;

use klamm_wire::batch::{BatchBuilder, BatchMut, Compression, batches};
use klamm_wire::{LeaderEpoch, ProducerId};

use crate::disk::{MemoryDisk, read_file};
use crate::error::Result;
use crate::{Appended, Flaw, Log, LogConfig, LogError};

const DIR: &str = "/partition";
const ALL: usize = usize::MAX;
/// The size of [`pair`].
const PAIR_BYTES: u64 = 95;

fn build(mut builder: BatchBuilder, timestamps: &[i64]) -> Vec<u8> {
    for timestamp in timestamps {
        builder.push(*timestamp, None, Some(b"some value"), &[]);
    }
    builder.build().unwrap().to_vec()
}

fn batch(timestamps: &[i64]) -> Vec<u8> {
    build(BatchBuilder::new(Compression::None), timestamps)
}

/// A batch of two records.
fn pair() -> Vec<u8> {
    batch(&[1_000, 1_000])
}

/// A batch of two records from an idempotent producer.
fn produced(producer: i64, epoch: i16, sequence: i32) -> Vec<u8> {
    let builder = BatchBuilder::new(Compression::None);
    build(builder.producer(ProducerId(producer), epoch, sequence), &[1_000, 1_000])
}

/// A batch as a leader has stored it.
fn stamped(mut bytes: Vec<u8>, base_offset: i64, epoch: i32) -> Vec<u8> {
    let mut batch = BatchMut::parse(&mut bytes).unwrap();
    batch.set_base_offset(base_offset);
    batch.set_leader_epoch(LeaderEpoch(epoch));
    bytes
}

fn base_offsets(bytes: &[u8]) -> Vec<i64> {
    let mut whole = batches(bytes);
    let offsets = whole.by_ref().map(|batch| batch.unwrap().header().base_offset).collect();
    assert_eq!(whole.remainder(), []);
    offsets
}

fn read_all(log: &Log) -> Vec<u8> {
    let (mut all, mut offset) = (Vec::new(), log.start_offset());
    while offset < log.end_offset() {
        let bytes = log.plan_read(offset, i64::MAX, ALL, true).unwrap().read().unwrap();
        offset = batches(&bytes).last().unwrap().unwrap().header().next_offset();
        all.extend(bytes);
    }
    all
}

fn damage<T: std::fmt::Debug>(result: Result<T>) -> (i64, Flaw) {
    match result {
        Err(LogError::Damaged { offset, flaw, .. }) => (offset, flaw),
        other => panic!("expected damage, got {other:?}"),
    }
}

/// Three [`pair`]s to a segment, so segments start at 0, 6, 12 and so on. Every batch has a mark.
fn small_segments() -> LogConfig {
    LogConfig { segment_bytes: 3 * PAIR_BYTES, index_interval_bytes: 1, ..LogConfig::default() }
}

fn segment_name(base_offset: i64) -> String {
    format!("{base_offset:020}.log")
}

fn index_name(base_offset: i64) -> String {
    format!("{base_offset:020}.index")
}

/// A log on a disk in memory.
struct Rig {
    disk: MemoryDisk,
    log: Log,
}

impl Rig {
    fn new(config: LogConfig) -> Self {
        Self::seeded(0, config)
    }

    fn seeded(seed: u64, config: LogConfig) -> Self {
        let disk = MemoryDisk::new(seed);
        Self { log: Log::open(disk.mount(), DIR, config, 0).unwrap(), disk }
    }

    fn with_pairs(count: usize) -> Self {
        let mut rig = Self::new(small_segments());
        rig.append_pairs(count, 0);
        rig
    }

    fn append(&mut self, batch: Vec<u8>, epoch: i32) -> Result<Appended> {
        self.log.append_as_leader(&batch, LeaderEpoch(epoch), 0)
    }

    fn append_pairs(&mut self, count: usize, epoch: i32) {
        for _ in 0..count {
            self.append(pair(), epoch).unwrap();
        }
    }

    fn read(&self, offset: i64) -> Result<Vec<i64>> {
        Ok(base_offsets(&self.log.plan_read(offset, i64::MAX, ALL, true)?.read()?))
    }

    fn sync(&mut self) {
        self.log.sync(self.log.end_offset()).unwrap();
    }

    fn range(&self) -> (i64, i64) {
        (self.log.start_offset(), self.log.end_offset())
    }

    fn crash(&mut self) -> Result<()> {
        self.disk.crash();
        self.log = Log::open(self.disk.mount(), DIR, self.log.config().clone(), 0)?;
        Ok(())
    }

    fn lose_power(&mut self) {
        self.disk.lose_power();
        self.crash().unwrap();
    }

    fn salvage(&mut self) {
        self.disk.crash();
        self.log = Log::salvage(self.disk.mount(), DIR, self.log.config().clone(), 0).unwrap();
    }

    fn names(&self) -> Vec<String> {
        self.disk.mount().list(Path::new(DIR)).unwrap().into_iter().map(|file| file.name).collect()
    }

    fn contents(&self, name: &str) -> Vec<u8> {
        read_file(&*self.disk.mount(), &Path::new(DIR).join(name), ALL).unwrap().unwrap().to_vec()
    }

    fn snapshot(&self) -> Vec<(Vec<u8>, String)> {
        self.names().into_iter().map(|name| (self.contents(&name), name)).collect()
    }

    /// Changes a file behind the log's back.
    fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.contents(name);
        change(&mut bytes);
        let file = self.disk.mount().create(&Path::new(DIR).join(name)).unwrap();
        file.write_at(0, &bytes).unwrap();
    }

    fn flip_bit_from_end(&self, name: &str, distance: u64) {
        self.edit(name, |bytes| {
            *bytes.iter_mut().nth_back(usize::try_from(distance).unwrap() - 1).unwrap() ^= 1;
        });
    }

    fn remove(&self, name: &str) {
        self.disk.mount().remove(&Path::new(DIR).join(name)).unwrap();
    }
}
