//! Finding a record by its timestamp.

use std::ops::Range;

use klamm_wire::LeaderEpoch;
use klamm_wire::batch::{Batch, BatchHeader, MAX_DECOMPRESSED_SIZE, NO_TIMESTAMP, Record};

use super::Log;
use crate::epochs::Epochs;
use crate::error::{Flaw, Result};
use crate::index::Mark;
use crate::scan::Scanner;
use crate::segment::SegmentView;

/// The timestamp to search for, if the time does not matter.
const ANY_RECORD: i64 = i64::MIN;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimestampedOffset {
    pub offset: i64,
    pub timestamp: i64,
    pub leader_epoch: LeaderEpoch,
}

/// A search by time that has been planned under the log's lock, to be done outside it.
#[derive(Debug)]
pub struct SearchPlan {
    views: Vec<SegmentView>,
    epochs: Epochs,
    offsets: Range<i64>,
    /// `None` for the largest there is.
    timestamp: Option<i64>,
}

impl Log {
    /// Plans a search for the first record below `below_offset` with `timestamp` or a later one.
    pub fn plan_offset_for_timestamp(
        &self,
        timestamp: i64,
        below_offset: i64,
    ) -> Result<SearchPlan> {
        self.plan_search(Some(timestamp), below_offset)
    }

    /// Plans a search for the first record with the largest timestamp below `below_offset`.
    pub fn plan_max_timestamp(&self, below_offset: i64) -> Result<SearchPlan> {
        self.plan_search(None, below_offset)
    }

    /// Plans a search for the first record at or after `offset` and below `below_offset`. Markers
    /// do not count.
    pub fn plan_record_at(&self, offset: i64, below_offset: i64) -> Result<SearchPlan> {
        self.folder.check_usable()?;
        let offset = offset.max(self.start_offset);
        let segments = self.segments[self.segments_below(offset)..].iter();
        Ok(SearchPlan {
            views: segments.map(|it| it.view(&self.folder, it.index.up_to(offset))).collect(),
            epochs: self.epochs.clone(),
            offsets: offset..below_offset,
            timestamp: Some(ANY_RECORD),
        })
    }

    fn plan_search(&self, timestamp: Option<i64>, below_offset: i64) -> Result<SearchPlan> {
        self.folder.check_usable()?;
        let views = (self.segments.iter())
            .take_while(|segment| segment.summary.base_offset < below_offset)
            .filter(|segment| segment.summary.end.max_timestamp >= timestamp.unwrap_or(0))
            .map(|segment| segment.view(&self.folder, segment.index.clone()))
            .collect();
        let offsets = self.start_offset..below_offset;
        Ok(SearchPlan { views, epochs: self.epochs.clone(), offsets, timestamp })
    }
}

impl SearchPlan {
    /// Returns `None` if no record qualifies. Fails as [`super::ReadPlan::read`] does.
    pub fn find(&self) -> Result<Option<TimestampedOffset>> {
        let timestamp = match self.timestamp {
            Some(timestamp) => timestamp,
            None => self.max_timestamp()?.max(0),
        };
        for view in self.views.iter().filter(|view| view.summary.end.max_timestamp >= timestamp) {
            let found = view.scan(
                |mark| mark.max_timestamp < timestamp || mark.offset <= self.offsets.start,
                |scanner| self.first_from(scanner, timestamp),
            )?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn first_from(
        &self,
        mut scanner: Scanner,
        timestamp: i64,
    ) -> Result<Option<TimestampedOffset>> {
        scanner.seek(self.offsets.start)?;
        while let Some(header) = self.next_batch(&mut scanner)? {
            let mut found = None;
            if header.max_timestamp >= timestamp && !(header.is_control && timestamp == ANY_RECORD)
            {
                self.visit_records(&mut scanner, &header, |record| {
                    found = found.or((record.timestamp >= timestamp).then_some(record));
                })?;
            }
            if found.is_some() {
                return Ok(found);
            }
            scanner.skip(&header);
        }
        Ok(None)
    }

    fn max_timestamp(&self) -> Result<i64> {
        let mut max = NO_TIMESTAMP;
        // Newest first: timestamps mostly grow, so older segments are ruled out unread.
        for view in self.views.iter().rev() {
            if view.summary.end.max_timestamp > max {
                max = max.max(self.max_timestamp_in(view)?);
            }
        }
        Ok(max)
    }

    fn max_timestamp_in(&self, view: &SegmentView) -> Result<i64> {
        let Range { start, end } = self.offsets;
        let by_marks = if view.summary.end.offset <= end {
            view.summary.end.max_timestamp
        } else {
            self.scan_for_max(view, end, |mark| mark.max_timestamp)?
        };
        if view.summary.start.offset >= start {
            return Ok(by_marks);
        }
        // Marks also count the records below the log's start, which may hold the maximum.
        let up_to_start = view.scan(
            |mark| mark.offset <= start,
            |mut scanner| {
                scanner.seek(start)?;
                let straddling = scanner.peek()?.map_or(NO_TIMESTAMP, |batch| batch.max_timestamp);
                Ok(scanner.at().max_timestamp.max(straddling))
            },
        )?;
        if by_marks > up_to_start {
            Ok(by_marks)
        } else {
            self.scan_for_max(view, start, |_| NO_TIMESTAMP)
        }
    }

    /// The largest timestamp from the last mark up to `from` on, or `floor` of that mark.
    fn scan_for_max(&self, view: &SegmentView, from: i64, floor: fn(Mark) -> i64) -> Result<i64> {
        view.scan(
            |mark| mark.offset <= from,
            |mut scanner| {
                let mut max = floor(scanner.at());
                scanner.seek(self.offsets.start)?;
                while let Some(header) = self.next_batch(&mut scanner)? {
                    let ends = [header.base_offset, header.last_offset()];
                    if ends.iter().all(|end| self.offsets.contains(end)) {
                        max = max.max(header.max_timestamp);
                    } else {
                        self.visit_records(&mut scanner, &header, |record| {
                            max = max.max(record.timestamp);
                        })?;
                    }
                    scanner.skip(&header);
                }
                Ok(max)
            },
        )
    }

    /// The next batch's header, once the batch is known to be intact.
    fn next_batch(&self, scanner: &mut Scanner) -> Result<Option<BatchHeader>> {
        let header = if scanner.at().offset < self.offsets.end { scanner.peek()? } else { None };
        if let Some(header) = &header {
            scanner.servable(header, &self.epochs)?;
        }
        Ok(header)
    }

    /// Visits those records of the next batch that the search covers.
    fn visit_records(
        &self,
        scanner: &mut Scanner,
        header: &BatchHeader,
        mut visit: impl FnMut(TimestampedOffset),
    ) -> Result<()> {
        let bytes = scanner.bytes(header.total_size())?;
        let records = Batch::parse(&bytes).and_then(|batch| batch.records(MAX_DECOMPRESSED_SIZE));
        for record in &records.map_err(|_| scanner.damaged(Flaw::Malformed))? {
            let Record { offset, timestamp, .. } =
                record.map_err(|_| scanner.damaged(Flaw::Malformed))?;
            if self.offsets.contains(&offset) {
                visit(TimestampedOffset { offset, timestamp, leader_epoch: header.leader_epoch });
            }
        }
        Ok(())
    }
}
