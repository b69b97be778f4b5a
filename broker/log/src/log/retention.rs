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

impl Log {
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
        self.producers.expire(now_ms, self.config.producer_expiration_ms);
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
        let newest = match segment.end.max_timestamp {
            timestamp @ 0.. => timestamp,
            _ => segment.last_append_ms,
        };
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
