//! Reading batches by offset.

use bytes::Bytes;
use klamm_wire::batch::{HEADER_SIZE, batches};

use super::Log;
use crate::aborts::{self, AbortedTransaction};
use crate::epochs::Epochs;
use crate::error::{LogError, Result};
use crate::folder::in_memory;
use crate::scan::Scanner;
use crate::segment::SegmentView;

/// A read that has been planned under the log's lock, to be done outside it.
#[derive(Debug, Default)]
pub struct ReadPlan {
    /// `None` if there is nothing to read.
    view: Option<SegmentView>,
    /// `None` unless they are wanted.
    aborts: Option<Vec<SegmentView>>,
    epochs: Epochs,
    offset: i64,
    below_offset: i64,
    /// A position at or after the last batch below `below_offset`.
    stop_position: u64,
    max_bytes: usize,
    at_least_one_batch: bool,
    estimated_bytes: usize,
}

impl Log {
    /// Plans, without I/O, a read from the batch that holds `offset`.
    ///
    /// `offset` may be anywhere from the log's start to its end. No record at or above
    /// `below_offset` is read. With `at_least_one_batch`, the first batch may exceed `max_bytes`.
    pub fn plan_read(
        &self,
        offset: i64,
        below_offset: i64,
        max_bytes: usize,
        at_least_one_batch: bool,
    ) -> Result<ReadPlan> {
        self.folder.check_usable()?;
        if !(self.start_offset..=self.end_offset).contains(&offset) {
            return Err(self.out_of_range(offset));
        }
        let is_wanted = offset < below_offset && (max_bytes > 0 || at_least_one_batch);
        let Some(segment) = self.segments.get(self.segments_below(offset)).filter(|_| is_wanted)
        else {
            return Ok(ReadPlan::default());
        };
        Ok(ReadPlan {
            view: Some(segment.view(&self.folder, segment.index.up_to(offset))),
            aborts: None,
            epochs: self.epochs.clone(),
            offset,
            below_offset,
            stop_position: segment.marks_around(below_offset).1.position,
            max_bytes,
            at_least_one_batch,
            estimated_bytes: self.estimate_bytes(offset, below_offset, max_bytes).max(1),
        })
    }

    /// Lets a plan that was just made tell its [`ReadPlan::aborted`] transactions too.
    pub fn include_aborts(&self, plan: &mut ReadPlan) {
        if let Some(view) = &plan.view {
            let end = plan.below_offset.min(view.summary.end.offset);
            plan.aborts = Some(self.views_of_aborts(self.segments_below(plan.offset), end));
        }
    }

    /// Plans the same read again from `offset`.
    pub fn plan_further(&self, plan: &ReadPlan, offset: i64) -> Result<ReadPlan> {
        let mut next =
            self.plan_read(offset, plan.below_offset, plan.max_bytes, plan.at_least_one_batch)?;
        if plan.aborts.is_some() {
            self.include_aborts(&mut next);
        }
        Ok(next)
    }

    fn estimate_bytes(&self, offset: i64, below_offset: i64, max_bytes: usize) -> usize {
        let mut bytes = 0_usize;
        for segment in &self.segments[self.segments_below(offset)..] {
            if bytes >= max_bytes || segment.summary.base_offset >= below_offset {
                break;
            }
            let [from, to] = [offset, below_offset].map(|at| segment.estimate_position(at));
            bytes = bytes.saturating_add(in_memory(to.saturating_sub(from)));
        }
        bytes.min(max_bytes)
    }
}

impl ReadPlan {
    /// About how many bytes are there to be read, up to `max_bytes`, for `fetch.min.bytes`.
    /// It is 0 only if the plan is empty, and then [`Self::read`] does no I/O.
    pub fn estimated_bytes(&self) -> usize {
        self.estimated_bytes
    }

    /// Returns whole, checked batches, from one segment.
    ///
    /// A damaged batch ends the read early, and is [`LogError::Damaged`] if it comes first.
    /// If the segment was truncated or deleted since the planning, it is [`LogError::Raced`].
    pub fn read(&self) -> Result<Bytes> {
        let Some(view) = &self.view else { return Ok(Bytes::new()) };
        view.scan(|mark| mark.offset <= self.offset, |scanner| self.read_from(scanner))
    }

    /// What [`Self::read`] returns, if that takes no waiting for the disk, finds nothing wrong, and
    /// comes with no [aborted](Self::aborted) transactions.
    pub fn read_cached(&self) -> Option<Bytes> {
        let Some(view) = &self.view else { return Some(Bytes::new()) };
        if self.aborts.as_ref().is_some_and(|views| !views.is_empty()) {
            return None;
        }
        let scanner = view.cached_scanner(|mark| mark.offset <= self.offset)?;
        view.unless_raced(self.read_from(scanner)).ok()
    }

    /// The aborted transactions that overlap what [`Self::read`] has returned, by first offset.
    pub fn aborted(&self, read: &[u8]) -> Result<Vec<AbortedTransaction>> {
        let Some(views) = self.aborts.as_ref().filter(|views| !views.is_empty()) else {
            return Ok(Vec::new());
        };
        let Some(last) = batches(read).flatten().last() else { return Ok(Vec::new()) };
        let offsets = self.offset..last.header().next_offset();
        let mut aborted = aborts::overlapping(views, &offsets)?;
        aborted.sort_by_key(|transaction| transaction.first_offset);
        Ok(aborted)
    }

    fn read_from(&self, mut scanner: Scanner) -> Result<Bytes> {
        scanner.seek(self.offset)?;
        let available = in_memory(self.stop_position.saturating_sub(scanner.at().position));
        if available <= self.max_bytes {
            scanner.read_at_least(available);
        }
        let Some(first) = scanner.peek()? else { return Ok(Bytes::new()) };
        let least = if self.at_least_one_batch { first.total_size() } else { 0 };
        let budget = self.max_bytes.min(available).max(least);
        if budget < first.total_size() {
            return Ok(Bytes::new());
        }
        let bytes = match scanner.bytes(budget) {
            // The file has lost its end, but the first batch may still be whole.
            Err(LogError::Damaged { .. }) => scanner.bytes(first.total_size())?,
            other => other?,
        };
        let mut len = 0;
        loop {
            match self.take_batch(&mut scanner, bytes.len() - len) {
                Ok(Some(batch_len)) => len += batch_len,
                Err(error) if len == 0 => return Err(error),
                // A slice would keep all that was read, for as long as a slow client takes.
                _ if len < bytes.len() - bytes.len() / 4 => {
                    return Ok(Bytes::copy_from_slice(&bytes[..len]));
                }
                Ok(None) | Err(_) => return Ok(bytes.slice(..len)),
            }
        }
    }

    /// Checks the next batch and returns its length, if it is wanted and fits in `room`.
    fn take_batch(&self, scanner: &mut Scanner, room: usize) -> Result<Option<usize>> {
        if room < HEADER_SIZE || scanner.at().offset >= self.below_offset {
            return Ok(None);
        }
        let Some(header) = scanner.peek()?.filter(|header| header.total_size() <= room) else {
            return Ok(None);
        };
        // Checked before its last offset is believed, or damage could pass for the log's end.
        scanner.servable(&header, &self.epochs)?;
        scanner.skip(&header);
        Ok((header.last_offset() < self.below_offset).then_some(header.total_size()))
    }
}
