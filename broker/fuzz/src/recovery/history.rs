//! Drives a log as a leader would: appends, transactions, syncs, deletions, cuts and compaction.

use klamm_log::{CompactionConfig, Log, LogConfig, LogError, Progress};
use klamm_wire::batch::{BatchBuilder, Compression, Marker};
use klamm_wire::{LeaderEpoch, ProducerId, Serial};

use crate::input::Input;

const MAX_STEPS: usize = 100;
/// Far more than any log here takes.
const MAX_COMPACTION_STEPS: usize = 10_000;

pub fn config(input: &mut Input) -> LogConfig {
    let compaction =
        CompactionConfig { min_dirty_ratio: 0.0, delete_retention_ms: 5, ..Default::default() };
    LogConfig {
        segment_bytes: input.pick(&[300, 100, 1_000, 100_000]),
        index_interval_bytes: input.pick(&[1, 150, 4096]),
        retention_ms: None,
        retention_bytes: Some(600),
        compaction: Some(compaction),
        ..LogConfig::default()
    }
}

pub struct History<'a> {
    log: &'a mut Log,
    epoch: LeaderEpoch,
    now_ms: i64,
}

impl<'a> History<'a> {
    pub fn new(log: &'a mut Log) -> Self {
        Self { epoch: log.last_epoch().unwrap_or(LeaderEpoch(0)), log, now_ms: 0 }
    }

    pub fn play(mut self, input: &mut Input) -> Result<(), LogError> {
        for _ in 0..MAX_STEPS {
            if input.0.is_empty() {
                break;
            }
            self.now_ms += 1;
            self.step(input)?;
        }
        Ok(())
    }

    fn step(&mut self, input: &mut Input) -> Result<(), LogError> {
        let (start, end) = (self.log.start_offset(), self.log.end_offset());
        match input.byte() % 24 {
            0..=10 => self.produce(input),
            11..=14 => self.end_transaction(input),
            15..=17 => self.log.sync(end),
            18 => {
                self.epoch = LeaderEpoch(self.epoch.0.saturating_add(1));
                Ok(())
            }
            19 => {
                self.log.advance_start(start.saturating_add(input.pick(&[1, 4])).min(end)).map(drop)
            }
            20 => self.log.truncate_to((end - input.pick(&[1, 2, 7])).max(start)),
            21 => {
                self.log.retention_outlook(start);
                self.log.producers_before_start()?;
                self.log.apply_retention(self.now_ms, end).map(drop)
            }
            _ => self.compact(),
        }
    }

    fn produce(&mut self, input: &mut Input) -> Result<(), LogError> {
        let mut builder = BatchBuilder::new(input.pick(&[Compression::None, Compression::Snappy]));
        let id = ProducerId(input.pick(&[-1, 0, 1, 2]));
        if id.0 >= 0 {
            let known = self.log.producers().find(|known| known.id == id);
            let (epoch, last) = known.map_or((0, -1), |known| (known.epoch, known.last_sequence));
            builder = builder.producer(id, epoch, last.wrapping_add(1));
        }
        if id.0 >= 1 {
            builder = builder.transactional();
        }
        let choice = input.byte();
        for record in 0..=choice % 3 {
            let value = (!choice.is_multiple_of(5)).then_some(&b"value"[..]);
            builder.push((choice ^ record).into(), Some(&[choice % 4 + record]), value, &[]);
        }
        self.append(&builder.build().expect("it has a record"))
    }

    fn end_transaction(&mut self, input: &mut Input) -> Result<(), LogError> {
        let (id, is_commit) = input.pick(&[(1, false), (2, false), (1, true), (2, true)]);
        let marker = Marker { is_commit, coordinator_epoch: 0, serial: Serial::NONE };
        self.append(&marker.to_batch(ProducerId(id), 0, self.now_ms).expect("a marker is small"))
    }

    fn append(&mut self, batch: &[u8]) -> Result<(), LogError> {
        self.log.append_confirmed(batch, self.epoch, Serial(1), self.now_ms).map(drop)
    }

    fn compact(&mut self) -> Result<(), LogError> {
        let (end, log) = (self.log.end_offset(), &mut *self.log);
        let stable = log.advance_stable_offset(end);
        log.sync(end)?;
        log.note_clean_everywhere(log.stored_clean_offset());
        let Some(mut job) = log.plan_compaction(stable, 4096, self.now_ms) else { return Ok(()) };
        for _ in 0..MAX_COMPACTION_STEPS {
            match job.step()? {
                Progress::Working { .. } => {}
                Progress::SegmentFinished => {
                    log.adopt_compacted(&mut job)?;
                    log.sync(end)?;
                }
                Progress::Done => return Ok(()),
            }
        }
        panic!("the compaction does not end");
    }
}
