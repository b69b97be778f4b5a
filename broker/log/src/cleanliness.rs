//! How far a log has been compacted.

use bytes::{Buf, BufMut, Bytes};

use crate::error::Flaw;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cleanliness {
    /// Each record below this has removed the earlier ones of its key, and each abort its records.
    pub clean_offset: i64,
    /// Every replica has come this far, so that the tombstones and markers below it may go.
    pub everywhere: i64,
    pub leftovers: Leftovers,
}

/// The tombstones and markers that the last compaction had to leave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Leftovers {
    /// After the last of them, or 0 if there are none.
    pub end_offset: i64,
    /// The latest of their delete horizons.
    pub due_ms: i64,
}

impl Cleanliness {
    /// Other records will take the offsets from there on.
    pub fn truncate_to(&mut self, end_offset: i64) {
        for offset in [&mut self.clean_offset, &mut self.everywhere, &mut self.leftovers.end_offset]
        {
            *offset = end_offset.min(*offset);
        }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let Leftovers { end_offset, due_ms } = self.leftovers;
        for field in [self.clean_offset, self.everywhere, end_offset, due_ms] {
            out.put_i64(field);
        }
    }

    pub fn decode(input: &mut Bytes) -> Result<Self, Flaw> {
        Ok(Self {
            clean_offset: input.try_get_i64()?,
            everywhere: input.try_get_i64()?,
            leftovers: Leftovers { end_offset: input.try_get_i64()?, due_ms: input.try_get_i64()? },
        })
    }
}
