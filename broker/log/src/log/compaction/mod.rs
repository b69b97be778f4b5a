//! Compaction: when it is due, and how its segments take the place of the old ones.
//!
//! It runs outside the log's lock, in small steps. Renaming a finished draft over the first of its
//! sources is the one step that changes the log, so a crash leaves each stretch old or new.

mod draft;
mod job;
mod keys;
mod sieve;

pub use self::job::{Compaction, Progress};
use self::keys::Keys;
use self::sieve::Sieve;
use super::Log;
use crate::cleanliness::Leftovers;
use crate::config::CompactionConfig;
use crate::error::{LogError, Result};
use crate::folder::Name;
use crate::segment::{Segment, Summary};

impl Log {
    /// How far this replica has been compacted, as far as that would outlast a crash.
    pub fn stored_clean_offset(&self) -> i64 {
        self.checkpointed.cleanliness.clean_offset.max(self.checkpointed.start)
    }

    /// Tombstones and markers below this may be gone, here or on another replica.
    pub fn clean_everywhere(&self) -> i64 {
        self.cleanliness.everywhere
    }

    /// Takes the lowest [`Self::stored_clean_offset`] of all the partition's replicas.
    pub fn note_clean_everywhere(&mut self, offset: i64) {
        self.cleanliness.everywhere = self.cleanliness.everywhere.max(offset);
    }

    /// This replica holds no record whose tombstone or marker is below this. If the others are
    /// clean further on, they have not waited for it, and it may have missed one for good.
    pub fn safe_below(&self) -> i64 {
        match self.segments.is_empty() {
            true => i64::MAX,
            false => self.dirty_offset().max(self.cleanliness.everywhere),
        }
    }

    /// Plans a compaction below `stable_offset`, if one is due. It keeps about `memory_bytes` of
    /// keys, and leaves the records after those to the next.
    pub fn plan_compaction(
        &mut self,
        stable_offset: i64,
        memory_bytes: usize,
        now_ms: i64,
    ) -> Option<Compaction> {
        let config = self.config.compaction.filter(|_| !self.is_poisoned())?;
        let count = self.count_cleanable(&config, stable_offset, now_ms);
        let (sources, dirty_offset) = (&self.segments[..count], self.dirty_offset());
        let end_offset = sources.last()?.summary.end.offset;
        if end_offset < dirty_offset || !self.is_due(&config, sources, now_ms) {
            return None;
        }
        self.closed_offset = self.closed_offset.max(end_offset);
        let sieve = Sieve {
            keys: Keys::new(dirty_offset, memory_bytes),
            remembered: self.producers.remembered_offsets(),
            clean_everywhere: self.cleanliness.everywhere,
            now_ms,
            new_horizon_ms: now_ms.saturating_add(config.delete_retention_ms),
            leftovers: Leftovers::default(),
        };
        let views = sources.iter().map(|it| it.view(&self.folder, it.index.clone())).collect();
        Some(Compaction::new(self, views, self.views_of_aborts(0, end_offset), sieve))
    }

    /// Puts the segment that `job` has finished in the place of its sources. A full sync must
    /// follow before the next, or a power loss could keep a record and lose its tombstone.
    pub fn adopt_compacted(&mut self, job: &mut Compaction) -> Result<()> {
        self.check_can_sync()?;
        if !self.replaced.is_empty() {
            return Err(LogError::Busy);
        }
        let segment = job.take_finished(self.cuts)?;
        let Summary { base_offset, end, .. } = segment.summary;
        let sources = self.segments_below(base_offset)..self.segments_below(end.offset);
        self.segments[sources.clone()].iter().for_each(Segment::invalidate_views);
        self.folder.poison_on_error(self.folder.rename(Name::Draft, Name::Segment(base_offset)))?;
        for Segment { summary, .. } in &Vec::from_iter(self.segments.splice(sources, [segment])) {
            self.replaced.extend([summary.index_name(), summary.aborts_name()]);
            self.replaced.extend((summary.base_offset != base_offset).then(|| summary.name()));
        }
        self.directory_synced = false;
        if let Some((clean_offset, leftovers)) = job.outcome() {
            (self.cleanliness.clean_offset, self.cleanliness.leftovers) = (clean_offset, leftovers);
        }
        Ok(())
    }

    fn dirty_offset(&self) -> i64 {
        self.cleanliness.clean_offset.max(self.start_offset)
    }

    /// The last segment counts once it is too old for another batch, so a quiet log is compacted.
    fn count_cleanable(&self, config: &CompactionConfig, stable_offset: i64, now_ms: i64) -> usize {
        let age = |time: i64| now_ms.saturating_sub(time);
        let is_cleanable = |Segment { summary, .. }: &&Segment| {
            let is_closed = summary.end.offset < self.end_offset
                || summary.generation > 0
                || age(summary.created_ms) > self.config.max_segment_age_ms();
            let is_old = config.min_lag_ms == 0 || age(summary.newest_ms()) >= config.min_lag_ms;
            let is_settled = summary.end.offset <= stable_offset.min(self.recovery_point());
            is_closed && is_settled && (is_old || summary.end.offset <= self.dirty_offset())
        };
        self.segments.iter().take_while(is_cleanable).count()
    }

    fn is_due(&self, config: &CompactionConfig, sources: &[Segment], now_ms: i64) -> bool {
        let dirty = sources.get(self.segments_below(self.dirty_offset())..).unwrap_or_default();
        let bytes = |all: &[Segment]| all.iter().map(|it| it.summary.bytes()).sum::<u64>() as f64;
        let is_dirty = dirty.first().is_some_and(|Segment { summary, .. }| {
            // The last compaction had no room for the keys from the middle of this one on.
            summary.base_offset < self.cleanliness.clean_offset
                || now_ms.saturating_sub(summary.created_ms) > config.max_lag_ms
                || bytes(dirty) >= bytes(sources) * config.min_dirty_ratio
        });
        let Leftovers { end_offset, due_ms } = self.cleanliness.leftovers;
        let may_go = self.start_offset + 1..=self.cleanliness.everywhere;
        is_dirty || (may_go.contains(&end_offset) && due_ms <= now_ms)
    }
}
