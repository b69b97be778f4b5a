//! Random operations, faults and crashes, with the log compared to a reference after each.

mod reference;

use klamm_wire::batch::BatchHeader;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::SyncJob;
use reference::{Entry, Reference};

const SEEDS: u64 = 120;
const STEPS: usize = 200;
const PRODUCERS: i64 = 3;

/// How often the runs reached the states that the test is there for.
#[derive(Debug, Default)]
struct Coverage {
    torn_tails: usize,
    interrupted_cuts: usize,
    interrupted_recoveries: usize,
    cuts_below_recovery_point: usize,
    deleted_segments: usize,
}

/// A sync under way, with the start and end that it makes durable.
struct Pending {
    job: SyncJob,
    start: i64,
    end: i64,
}

struct Run<'a> {
    rig: Rig,
    random: Random,
    reference: Reference,
    /// The reference before a truncation or reset that has not returned.
    before_cut: Option<Reference>,
    pending: Option<Pending>,
    epoch: i32,
    now_ms: i64,
    coverage: &'a mut Coverage,
}

#[test]
fn the_log_agrees_with_a_list_of_batches_through_faults_and_crashes() {
    /// Names the seed if the run panics.
    struct Seed(u64);
    impl Drop for Seed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the seed was {}", self.0);
            }
        }
    }
    let mut coverage = Coverage::default();
    for seed in (0..SEEDS).map(Seed) {
        let mut run = Run::new(seed.0, &mut coverage);
        (0..STEPS).for_each(|_| run.step());
    }
    let counts = [
        coverage.torn_tails,
        coverage.interrupted_cuts,
        coverage.interrupted_recoveries,
        coverage.cuts_below_recovery_point,
        coverage.deleted_segments,
    ];
    assert!(counts.iter().all(|count| *count >= 50), "{coverage:?}");
}

fn random_config(random: &mut Random) -> LogConfig {
    LogConfig {
        segment_bytes: [1, 300, 1_000, 100_000][random.random_range(0..4)],
        segment_ms: random.random_range(100..3_000),
        index_interval_bytes: [0, 150, 4_096][random.random_range(0..3)],
        retention_ms: random.random_bool(0.5).then(|| random.random_range(0..1_000)),
        retention_bytes: random.random_bool(0.5).then(|| random.random_range(0..4_000)),
        ..LogConfig::default()
    }
}

impl<'a> Run<'a> {
    fn new(seed: u64, coverage: &'a mut Coverage) -> Self {
        let mut random = Random::seed_from_u64(seed);
        let rig = Rig::seeded(random.random(), random_config(&mut random));
        let reference = Reference::default();
        Self {
            rig,
            random,
            reference,
            before_cut: None,
            pending: None,
            epoch: 0,
            now_ms: 0,
            coverage,
        }
    }

    fn step(&mut self) {
        self.now_ms += self.random.random_range(0..20);
        let is_faulty = self.random.random_bool(0.12);
        if is_faulty {
            self.plan_fault(20);
        }
        let result = self.operate();
        if is_faulty {
            self.restart();
        } else {
            result.unwrap();
        }
        self.reference.compare(&self.rig.log, &mut self.random);
    }

    fn plan_fault(&mut self, within_calls: u64) {
        let calls = self.random.random_range(0..within_calls);
        let calls = if self.random.random() { calls } else { calls % 3 };
        let plan =
            if self.random.random() { MemoryDisk::halt_after } else { MemoryDisk::fail_after };
        plan(&self.rig.disk, calls);
    }

    fn operate(&mut self) -> Result<()> {
        match self.random.random_range(0..100) {
            0..35 => self.append_as_leader(),
            35..55 => self.append_as_follower(),
            55..76 => self.sync_step(),
            76..86 => self.cut(),
            86..94 => self.delete(),
            94..97 => {
                self.rig.log.release_files();
                Ok(())
            }
            _ => {
                self.rig.log.set_config(random_config(&mut self.random));
                Ok(())
            }
        }
    }

    /// Adds a batch to the reference, starting `overlap` records below its end.
    fn next_batch(&mut self, overlap: i64) -> Vec<u8> {
        self.epoch += i32::from(self.random.random_bool(0.15));
        let mut builder = BatchBuilder::new(Compression::None);
        let producer = self.random.random_range(-1..PRODUCERS);
        if producer >= 0 && !self.reference.has_partial_producers {
            let (epoch, sequence) = match self.reference.batches_of(producer).next() {
                Some(last) if self.random.random_bool(0.1) => (last.producer_epoch + 1, 0),
                Some(last) => (last.producer_epoch, last.last_sequence() + 1),
                None => (0, 0),
            };
            builder = builder.producer(ProducerId(producer), epoch, sequence);
        }
        let count = overlap + self.random.random_range(1..5);
        let timestamps: Vec<_> =
            (0..count).map(|_| self.now_ms + self.random.random_range(0..100)).collect();
        let bytes = stamped(build(builder, &timestamps), self.reference.end - overlap, self.epoch);
        let header = BatchHeader::parse(&bytes).unwrap();
        self.reference.push(Entry { header, bytes: bytes.clone(), timestamps });
        bytes
    }

    fn append_as_leader(&mut self) -> Result<()> {
        let batch = stamped(self.next_batch(0), 0, -1);
        let appended =
            self.rig.log.append_as_leader(&batch, LeaderEpoch(self.epoch), self.now_ms)?;
        assert_eq!((appended.last_offset + 1, appended.duplicate), (self.reference.end, false));
        Ok(())
    }

    fn append_as_follower(&mut self) -> Result<()> {
        let Reference { start, end, .. } = self.reference;
        let may_straddle = start == end && start > 0 && self.reference.entries.is_empty();
        let mut response = self.next_batch(may_straddle.into());
        for _ in 0..self.random.random_range(0..4) {
            response.extend(self.next_batch(0));
        }
        let whole = response.len();
        response.extend(&pair()[..self.random.random_range(0..90)]);
        let appended =
            self.rig.log.append_as_follower(&response, LeaderEpoch(self.epoch), self.now_ms)?;
        assert_eq!(appended, whole);
        Ok(())
    }

    /// Begins a sync or completes one, so that other operations come in between.
    fn sync_step(&mut self) -> Result<()> {
        if self.pending.is_some() {
            return self.finish_sync();
        }
        let Reference { start, end, durable_start, .. } = self.reference;
        self.pending = if self.random.random_bool(0.6) {
            let job = self.rig.log.begin_sync(self.random.random_range(start..=end));
            job.map(|job| Pending { job, start, end })
        } else {
            self.rig.log.begin_data_sync().map(|job| Pending { job, start: durable_start, end })
        };
        Ok(())
    }

    fn finish_sync(&mut self) -> Result<()> {
        let Some(Pending { job, start, end }) = self.pending.take() else { return Ok(()) };
        self.rig.log.finish_sync(job.run())?;
        assert_eq!(self.rig.log.synced_offset(), end);
        (self.reference.durable_start, self.reference.durable_end) = (start, end);
        Ok(())
    }

    fn cut(&mut self) -> Result<()> {
        self.finish_sync()?;
        let Reference { start, end, .. } = self.reference;
        self.before_cut = Some(self.reference.clone());
        let lowest = [0, start, start.max(end - 12), start.max(end - 5)];
        let lowest = lowest[self.random.random_range(0..12).min(3)];
        let offset = self.random.random_range(lowest..=end);
        if self.random.random_bool(0.1) {
            let offset = self.random.random_range(0..end + 10);
            self.reference = Reference::empty_at(offset);
            self.rig.log.reset_to(offset)?;
        } else {
            self.coverage.cuts_below_recovery_point +=
                usize::from(offset < self.rig.log.recovery_point());
            self.reference.truncate_to(offset);
            self.rig.log.truncate_to(offset)?;
        }
        self.before_cut = None;
        // Epochs may be used again, so that nothing but the log tells old batches from new.
        self.epoch = self.rig.log.last_epoch().map_or(self.epoch, |last| last.0);
        Ok(())
    }

    fn delete(&mut self) -> Result<()> {
        let Reference { start, end, .. } = self.reference;
        let bound = self.random.random_range(start..=end + 3).min(end);
        let deleted = if self.random.random_bool(0.3) {
            self.reference.start = bound;
            self.rig.log.advance_start(bound)?
        } else {
            let deleted = self.rig.log.apply_retention(self.now_ms, bound)?;
            self.reference.start = self.rig.log.start_offset();
            assert!((start..=bound).contains(&self.reference.start));
            deleted
        };
        self.coverage.deleted_segments += deleted.segments;
        Ok(())
    }

    /// Crashes and opens the log, which must never find damage, even if it is interrupted too.
    fn restart(&mut self) {
        self.pending = None;
        self.rig.log = loop {
            if self.random.random() {
                self.rig.disk.crash()
            } else {
                self.rig.disk.lose_power()
            }
            if self.random.random_bool(0.4) {
                self.plan_fault(60);
                match self.open() {
                    Ok(_) => {}
                    Err(LogError::Io { .. }) => self.coverage.interrupted_recoveries += 1,
                    Err(error) => panic!("{error}"),
                }
            } else {
                break self.open().unwrap();
            }
        };
        let recovery = self.rig.log.recovery();
        assert!(!matches!(recovery.checkpoint, crate::CheckpointState::Lost(_)));
        assert!(!recovery.cut.is_some_and(|cut| cut.was_synced));
        self.coverage.torn_tails += usize::from(recovery.cut.is_some());
        self.coverage.interrupted_cuts += usize::from(self.before_cut.is_some());
        let candidates = [Some(self.reference.clone()), self.before_cut.take()];
        let mut remnants = candidates.iter().flatten().filter_map(|one| one.remnant(&self.rig.log));
        let mut remnant = remnants.next().expect("the log holds what it never held");
        if let Some(other) = remnants.next() {
            // Both fit, and differ only in what lies below the start.
            remnant.has_partial_producers = true;
            remnant.durable_start = remnant.durable_start.min(other.durable_start);
            remnant.durable_end = remnant.durable_end.min(other.durable_end);
        }
        remnant.durable_end = remnant.durable_end.max(self.rig.log.synced_offset());
        self.reference = remnant;
        self.epoch = self.epoch.max(self.rig.log.last_epoch().map_or(0, |last| last.0));
    }

    /// Where there is no damage, salvaging must come to the same as opening.
    fn open(&mut self) -> Result<Log> {
        let open = if self.random.random_bool(0.1) { Log::salvage } else { Log::open };
        open(self.rig.disk.mount(), DIR, self.rig.log.config().clone(), self.now_ms)
    }
}
