//! The log's state at its recovery point, so that a restart scans only what came after.

use bytes::{Buf, BufMut, Bytes};

use crate::aborts::Aborts;
use crate::cleanliness::Cleanliness;
use crate::epochs::Epochs;
use crate::error::{Flaw, Result, damage_or_refusal};
use crate::folder::{Folder, Name, in_memory};
use crate::index::Mark;
use crate::producers::Producers;
use crate::sealed::{seal, unseal};
use crate::segment::Summary;

const VERSION: u16 = 1;
/// Far above any real checkpoint, so that a stray file cannot take the broker's memory.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Offsets {
    pub start: i64,
    pub high_watermark: i64,
    /// Batches and index marks below it were durable before the checkpoint was written.
    pub recovery_point: i64,
    pub cleanliness: Cleanliness,
}

#[derive(Debug, Default)]
pub(crate) struct Checkpoint {
    pub offsets: Offsets,
    /// Each with the number of marks in its index.
    pub segments: Vec<(Summary, u64)>,
    pub epochs: Epochs,
    pub producers: Producers,
}

impl Checkpoint {
    /// Where the first segment starts, or would.
    pub fn first_base_offset(&self) -> i64 {
        self.segments.first().map_or(self.offsets.start, |(first, _)| first.base_offset)
    }

    pub fn encode(&self) -> Bytes {
        let mut out = Vec::new();
        out.put_i64(self.offsets.start);
        out.put_i64(self.offsets.high_watermark);
        out.put_i64(self.offsets.recovery_point);
        self.offsets.cleanliness.encode(&mut out);
        out.put_u64(self.segments.len() as u64);
        for (summary, marks) in &self.segments {
            out.put_i64(summary.base_offset);
            summary.start.encode(&mut out);
            summary.end.encode(&mut out);
            out.put_i64(summary.created_ms);
            out.put_i64(summary.last_append_ms);
            out.put_u64(summary.generation);
            out.put_u64(summary.aborts.count);
            out.put_i64(summary.aborts.from);
            out.put_u64(*marks);
        }
        self.epochs.encode(&mut out);
        self.producers.encode(&mut out);
        seal(VERSION, &out)
    }

    /// Returns the checkpoint in a file of length `len`, or what is wrong with it.
    pub fn read(folder: &Folder, name: Name, len: u64) -> Result<Result<Self, Flaw>> {
        let file = folder.open(name)?;
        let bytes = file.read(0, in_memory(len.min(MAX_BYTES)))?.unwrap_or_default();
        let unsealed = damage_or_refusal(unseal(bytes, VERSION), file.path())?;
        Ok(unsealed.and_then(|(_, payload)| Self::decode(payload)))
    }

    fn decode(mut input: Bytes) -> Result<Self, Flaw> {
        let offsets = Offsets {
            start: input.try_get_i64()?,
            high_watermark: input.try_get_i64()?,
            recovery_point: input.try_get_i64()?,
            cleanliness: Cleanliness::decode(&mut input)?,
        };
        let mut segments = Vec::new();
        for _ in 0..input.try_get_u64()? {
            let summary = Summary {
                base_offset: input.try_get_i64()?,
                start: Mark::decode(&mut input)?,
                end: Mark::decode(&mut input)?,
                created_ms: input.try_get_i64()?,
                last_append_ms: input.try_get_i64()?,
                generation: input.try_get_u64()?,
                aborts: Aborts { count: input.try_get_u64()?, from: input.try_get_i64()? },
            };
            segments.push((summary, input.try_get_u64()?));
        }
        let (epochs, producers) = (Epochs::decode(&mut input)?, Producers::decode(&mut input)?);
        let checkpoint = Self { offsets, segments, epochs, producers };
        if checkpoint.is_consistent() { Ok(checkpoint) } else { Err(Flaw::Malformed) }
    }

    fn is_consistent(&self) -> bool {
        let Offsets { start, high_watermark, recovery_point, .. } = self.offsets;
        let first = self.first_base_offset();
        let end = self.segments.iter().try_fold(first, |expected, (segment, _)| {
            let ordered = segment.start.offset <= expected
                && expected < segment.end.offset
                && segment.start.position < segment.end.position;
            (ordered && segment.base_offset == expected).then_some(segment.end.offset)
        });
        end == Some(recovery_point) && [0, first, start, high_watermark, recovery_point].is_sorted()
    }
}
