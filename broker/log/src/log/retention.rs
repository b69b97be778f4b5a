//! Moving the log's start. Nothing here touches the disk: the next full sync stores the new start,
//! and only then removes files.

use super::Log;
use crate::error::Result;
use crate::segment::Summary;

/// The segments that have left the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deleted {
    pub segments: usize,
    pub bytes: u64,
}

/// When a record becomes due for deletion. The next retention pass after that takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetentionOutlook {
    /// By its age, in Unix milliseconds. It moves on while the record's segment takes appends.
    pub expires_at_ms: Option<i64>,
    /// By the log's size: how much more may be written first.
    pub bytes_left: Option<u64>,
}

impl Log {
    /// The outlook of the first record at or after `offset`, if there is one.
    pub fn retention_outlook(&self, offset: i64) -> Option<RetentionOutlook> {
        let (doomed, later) = self.segments.split_at_checked(self.segments_below(offset) + 1)?;
        // Segments go in order, so an earlier one with a later timestamp shields this one.
        let newest = doomed.iter().map(|segment| segment.summary.newest_ms()).max()?;
        let room = match later {
            [] => self.config.segment_bytes.saturating_sub(doomed.last()?.summary.bytes()),
            _ => 0,
        };
        let later_bytes: u64 = later.iter().map(|segment| segment.summary.bytes()).sum();
        Some(RetentionOutlook {
            expires_at_ms: self.config.retention_ms.map(|limit| newest.saturating_add(limit)),
            bytes_left: self.config.retention_bytes.map(|limit| match limit {
                0 => 0,
                _ => limit.saturating_sub(later_bytes).saturating_add(room),
            }),
        })
    }

    /// Makes `offset` the log's start, unless the start is beyond it already.
    /// The caller keeps it at or below the high watermark.
    pub fn advance_start(&mut self, offset: i64) -> Result<Deleted> {
        self.folder.check_usable()?;
        if offset > self.end_offset {
            return Err(self.out_of_range(offset));
        }
        Ok(self.retire_below(offset))
    }

    /// Deletes the oldest segments while they are too old or the rest is still large enough,
    /// and never a record at or above the high watermark. Also forgets expired producers.
    pub fn apply_retention(&mut self, now_ms: i64, high_watermark: i64) -> Result<Deleted> {
        self.folder.check_usable()?;
        self.producers.expire(now_ms, self.config.producer_expiration_ms, high_watermark);
        let (mut start, mut size) = (self.start_offset, self.size_bytes());
        for segment in &self.segments[..self.segments_below(high_watermark)] {
            size -= segment.summary.bytes();
            let is_surplus = self.config.retention_bytes.is_some_and(|limit| size >= limit);
            if !is_surplus && !self.has_expired(&segment.summary, now_ms) {
                break;
            }
            start = segment.summary.end.offset;
        }
        Ok(self.retire_below(start))
    }

    fn has_expired(&self, segment: &Summary, now_ms: i64) -> bool {
        let newest = segment.newest_ms();
        self.config.retention_ms.is_some_and(|limit| now_ms.saturating_sub(newest) > limit)
    }

    pub(super) fn retire_below(&mut self, offset: i64) -> Deleted {
        let mut deleted = Deleted::default();
        if offset <= self.start_offset {
            return deleted;
        }
        self.start_offset = offset;
        self.epochs.advance_start(offset);
        deleted.segments = self.segments_below(offset);
        for mut segment in self.segments.drain(..deleted.segments) {
            deleted.bytes += segment.summary.bytes();
            segment.invalidate_views();
            if segment.summary.end.offset <= self.synced_offset {
                segment.file = None;
            }
            self.retired.push(segment);
        }
        deleted
    }
}
