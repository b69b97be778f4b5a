//! Appending, as leader and as follower. Nothing here syncs.

use bytes::Bytes;
use klamm_wire::batch::{self, Batch, BatchHeader, HEADER_SIZE, Stamped};
use klamm_wire::{LeaderEpoch, Serial};

use super::Log;
use crate::aborts;
use crate::epochs::check_follows;
use crate::error::{Flaw, LogError, Result};
use crate::folder::Name;
use crate::scan::{Entry, check_crc, check_offsets, parse_header};
use crate::segment::{Segment, Summary};
use crate::segment_header::SegmentHeader;

/// How many rolled segments stay open while they wait for a sync.
const MAX_OPEN_ROLLED_SEGMENTS: usize = 8;

/// Where a batch is in the log. For a duplicate, all fields describe the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: i64,
    pub last_offset: i64,
    /// Nothing was written. The original may not be committed yet, so the reply must still wait.
    pub duplicate: bool,
    /// The batch's max timestamp, which under `LogAppendTime` is the time of the append.
    pub timestamp: i64,
}

impl Log {
    /// Appends one validated batch with its offset and epoch filled in, unless it is a duplicate.
    /// Its max timestamp must be right already.
    pub fn append_as_leader(
        &mut self,
        batch: &[u8],
        leader_epoch: LeaderEpoch,
        now_ms: i64,
    ) -> Result<Appended> {
        self.append_confirmed(batch, leader_epoch, Serial::NONE, now_ms)
    }

    /// The same for a batch that may be the first of its transaction here. It is then refused with
    /// [`LogError::Unconfirmed`], until its coordinator has said which transaction that is.
    pub fn append_confirmed(
        &mut self,
        batch: &[u8],
        leader_epoch: LeaderEpoch,
        confirmed: Serial,
        now_ms: i64,
    ) -> Result<Appended> {
        self.folder.check_usable()?;
        let stamped = self
            .stamp(batch, leader_epoch)
            .map_err(|flaw| LogError::InvalidBatch { offset: self.end_offset, flaw })?;
        let header = *stamped.header();
        let entry = Entry::new(header, batch);
        if let Some(original) = self.producers.check(&entry, confirmed)? {
            return Ok(Appended {
                base_offset: original.base_offset,
                last_offset: original.last_offset,
                duplicate: true,
                timestamp: original.timestamp,
            });
        }
        self.open_last_segment()?;
        let written = self.write(stamped.parts(), &[entry], now_ms);
        self.folder.poison_on_error(written)?;
        Ok(Appended {
            base_offset: header.base_offset,
            last_offset: header.last_offset(),
            duplicate: false,
            timestamp: header.max_timestamp,
        })
    }

    fn stamp<'a>(&self, bytes: &'a [u8], epoch: LeaderEpoch) -> Result<Stamped<'a>, Flaw> {
        check_follows(self.epochs.last(), epoch)?;
        let batch = Batch::parse(bytes).ok().filter(|it| it.header().total_size() == bytes.len());
        let stamped = Stamped::new(batch.ok_or(Flaw::Malformed)?, self.end_offset, epoch);
        check_offsets(stamped.header()).map(|()| stamped)
    }

    /// Appends the whole batches of a fetch response, and returns how many bytes they are.
    /// If one of them is refused, none is appended.
    pub fn append_as_follower(
        &mut self,
        bytes: &[u8],
        fetched_under: LeaderEpoch,
        now_ms: i64,
    ) -> Result<usize> {
        self.folder.check_usable()?;
        if let Some((rest_of_gap, len)) = self.rest_of_gap(bytes) {
            self.append_as_follower(&rest_of_gap, fetched_under, now_ms)?;
            return Ok(len + self.append_as_follower(&bytes[len..], fetched_under, now_ms)?);
        }
        let entries = self.check_fetched(bytes, fetched_under)?;
        if !entries.is_empty() {
            self.open_last_segment()?;
        }
        let size = |entry: &Entry| entry.header.total_size();
        let (mut pending, mut appended) = (&entries[..], 0);
        while let Some(first) = pending.first() {
            let mut room =
                self.room_for(&first.header, now_ms).unwrap_or(self.config.segment_bytes);
            let fitting = pending.iter().take_while(|entry| {
                room.checked_sub(size(entry) as u64).inspect(|left| room = *left).is_some()
            });
            let (run, later) = pending.split_at(fitting.count().max(1));
            let len: usize = run.iter().map(size).sum();
            let written = self.write([&[], &bytes[appended..appended + len]], run, now_ms);
            self.folder.poison_on_error(written)?;
            (pending, appended) = (later, appended + len);
        }
        Ok(appended)
    }

    /// If the leader has compacted the offsets on both sides of this log's end away: a filler for
    /// those that are missing here, and the length of the leader's.
    fn rest_of_gap(&self, bytes: &[u8]) -> Option<(Bytes, usize)> {
        let gap = parse_header(bytes).ok().filter(BatchHeader::is_filler)?;
        check_crc(bytes).ok().filter(|()| gap.base_offset < self.end_offset)?;
        let delta =
            i32::try_from(gap.last_offset() - self.end_offset).ok().filter(|it| *it >= 0)?;
        Some((batch::filler(self.end_offset, delta, gap.leader_epoch).ok()?, gap.total_size()))
    }

    fn check_fetched(&self, mut rest: &[u8], fetched_under: LeaderEpoch) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let (mut offset, mut epoch) = (self.end_offset, self.epochs.last());
        while rest.len() >= HEADER_SIZE {
            let refuse = |flaw| LogError::InvalidBatch { offset, flaw };
            let header = parse_header(rest).map_err(refuse)?;
            let Some((batch, later)) = rest.split_at_checked(header.total_size()) else { break };
            check_crc(batch).map_err(refuse)?;
            // The leader's log may start inside a batch (KAFKA-6975).
            let straddles_start = self.segments.is_empty()
                && entries.is_empty()
                && (header.base_offset..=header.last_offset()).contains(&offset);
            if header.base_offset != offset && !straddles_start {
                return Err(refuse(Flaw::Offset(header.base_offset)));
            }
            // Such a batch was written after the sender lost the lead (KAFKA-18723).
            if header.leader_epoch > fetched_under {
                return Err(LogError::EpochAboveFetch {
                    found: header.leader_epoch,
                    fetched_under,
                });
            }
            check_follows(epoch, header.leader_epoch).map_err(refuse)?;
            (offset, epoch, rest) = (header.next_offset(), Some(header.leader_epoch), later);
            entries.push(Entry::new(header, batch));
        }
        Ok(entries)
    }

    /// Apart from the write, because failing to open a file changes nothing and need not poison.
    fn open_last_segment(&mut self) -> Result<()> {
        if let Some(last) = self.segments.last_mut().filter(|last| last.file.is_none()) {
            last.file = Some(last.open(&self.folder)?);
        }
        Ok(())
    }

    /// The bytes that the last segment still takes, or `None` if `batch` needs a new segment.
    fn room_for(&self, batch: &BatchHeader, now_ms: i64) -> Option<u64> {
        let last = &self.segments.last()?.summary;
        let room = self.config.segment_bytes.checked_sub(last.bytes())?;
        let is_young = now_ms.saturating_sub(last.created_ms) <= self.config.max_segment_age_ms();
        let is_open = last.generation == 0 && last.end.offset > self.closed_offset;
        (is_young && is_open && room >= batch.total_size() as u64).then_some(room)
    }

    /// Writes `parts`, which together hold the batches of `entries`, to one segment.
    fn write(&mut self, parts: [&[u8]; 2], entries: &[Entry], now_ms: i64) -> Result<()> {
        let first = entries.first().map(|first| &first.header);
        if let Some(first) = first.filter(|first| self.room_for(first, now_ms).is_none()) {
            self.roll(first.base_offset, now_ms)?;
        }
        if let Some(last) = self.segments.last() {
            last.open(&self.folder)?.write_parts(last.summary.end.position, parts)?;
        }
        entries.iter().try_for_each(|entry| self.record(entry, now_ms))
    }

    /// Takes note of a batch at the end of the last segment. Recovery replays through here too.
    pub(super) fn record(&mut self, entry: &Entry, now_ms: i64) -> Result<()> {
        let batch = &entry.header;
        let ended = self.producers.record(entry, now_ms, self.config.max_producers);
        if let Some(last) = self.segments.last_mut() {
            last.summary.last_append_ms = now_ms;
            last.record(&self.folder, batch, self.config.index_interval_bytes)?;
            if let Some(ended) = ended.as_ref().filter(|ended| ended.is_aborted) {
                aborts::push(&self.folder, &mut last.summary, ended.transaction)?;
            }
        }
        self.ending.extend(ended.map(|it| it.transaction.first_offset..batch.next_offset()));
        self.epochs.record(batch.leader_epoch, self.end_offset);
        self.end_offset = batch.next_offset();
        Ok(())
    }

    fn roll(&mut self, first_offset: i64, now_ms: i64) -> Result<()> {
        let header = SegmentHeader {
            first_offset,
            created_ms: now_ms,
            generation: 0,
            origin_was_synced: self.synced_offset > 0,
            producers: self.producers.clone(),
        };
        let encoded = header.encode();
        let file = self.folder.create_file(Name::Segment(self.end_offset))?;
        file.write(0, &encoded)?;
        let summary = Summary::empty(self.end_offset, &header, encoded.len() as u64);
        self.push_segment(Segment::empty(summary, Some(file)))
    }

    pub(super) fn push_segment(&mut self, segment: Segment) -> Result<()> {
        if let Some(rolled) = self.segments.last_mut() {
            rolled.index.write_out(&self.folder)?;
            rolled.index.shrink();
            if rolled.summary.end.offset <= self.synced_offset {
                rolled.file = None;
            }
        }
        if let Some(oldest_open) = self.segments.iter_mut().nth_back(MAX_OPEN_ROLLED_SEGMENTS) {
            oldest_open.file = None;
        }
        self.segments.push(segment);
        Ok(())
    }
}
