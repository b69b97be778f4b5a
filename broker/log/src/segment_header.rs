//! What a segment file holds before its first batch.

use bytes::{Buf, BufMut, Bytes};

use crate::error::{Flaw, Result, damage_or_refusal};
use crate::folder::File;
use crate::producers::Producers;
use crate::sealed::{self, seal, unseal};

const VERSION: u16 = 1;
/// The version and the header's length. Every later version must begin the same way.
const PREFIX_BYTES: usize = size_of::<u16>() + size_of::<u64>();
/// Far above any real header, so that a damaged length cannot take the broker's memory.
const MAX_BYTES: u64 = 1 << 28;

#[derive(Debug)]
pub(crate) struct SegmentHeader {
    /// Where the first batch starts: below the segment's name if it straddles the log's start.
    pub first_offset: i64,
    pub created_ms: i64,
    /// How often compaction has rewritten the file.
    pub generation: u64,
    /// False if a power loss could still have taken the log's very first segment.
    pub origin_was_synced: bool,
    /// The state before the first batch, from which a truncation replays.
    pub producers: Producers,
}

impl SegmentHeader {
    pub fn encode(&self) -> Bytes {
        let mut fields = Vec::new();
        fields.put_i64(self.first_offset);
        fields.put_i64(self.created_ms);
        fields.put_u64(self.generation);
        fields.put_u8(self.origin_was_synced.into());
        self.producers.encode(&mut fields);
        let len = (sealed::OVERHEAD + size_of::<u64>() + fields.len()) as u64;
        seal(VERSION, &[&len.to_be_bytes()[..], &fields].concat())
    }

    /// Returns the header and its length, or what is wrong with it.
    pub fn read(file: &File, file_len: u64) -> Result<Result<(Self, u64), Flaw>> {
        let Some(prefix) = file.read(0, PREFIX_BYTES)? else { return Ok(Err(Flaw::Truncated)) };
        let len = (&prefix[size_of::<u16>()..]).get_u64();
        let bytes = match usize::try_from(len) {
            Ok(bytes) if len <= file_len.min(MAX_BYTES) => file.read(0, bytes)?,
            _ => None,
        };
        let unsealed = damage_or_refusal(unseal(bytes.unwrap_or_default(), VERSION), file.path())?;
        Ok(unsealed.and_then(|(_, payload)| Self::decode(payload)).map(|header| (header, len)))
    }

    fn decode(mut payload: Bytes) -> Result<Self, Flaw> {
        let _len = payload.try_get_u64()?;
        Ok(Self {
            first_offset: payload.try_get_i64()?,
            created_ms: payload.try_get_i64()?,
            generation: payload.try_get_u64()?,
            origin_was_synced: payload.try_get_u8()? != 0,
            producers: Producers::decode(&mut payload)?,
        })
    }
}
