//! Which leader epoch wrote which offsets.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use klamm_wire::LeaderEpoch;

use crate::error::Flaw;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Era {
    epoch: LeaderEpoch,
    start_offset: i64,
}

/// Ascending in both epoch and offset. Cheap to clone, as every read takes a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epochs(Arc<Vec<Era>>);

impl Epochs {
    pub fn last(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|era| era.epoch)
    }

    pub fn at(&self, offset: i64) -> Option<LeaderEpoch> {
        let begun = self.0.partition_point(|era| era.start_offset <= offset);
        self.0[..begun].last().map(|era| era.epoch)
    }

    /// The largest epoch up to `epoch`, and where the first one above it starts.
    pub fn end_of(&self, epoch: LeaderEpoch) -> (Option<LeaderEpoch>, Option<i64>) {
        let (up_to, above) = self.0.split_at(self.0.partition_point(|era| era.epoch <= epoch));
        (up_to.last().map(|era| era.epoch), above.first().map(|era| era.start_offset))
    }

    /// Notes a batch of the last epoch or a later one.
    pub fn record(&mut self, epoch: LeaderEpoch, start_offset: i64) {
        if self.last() != Some(epoch) {
            self.truncate_to(start_offset);
            Arc::make_mut(&mut self.0).push(Era { epoch, start_offset });
        }
    }

    pub fn truncate_to(&mut self, end_offset: i64) {
        Arc::make_mut(&mut self.0).retain(|era| era.start_offset < end_offset);
    }

    /// The last epoch stays even when all its records are gone, like the term of a Raft snapshot.
    pub fn advance_start(&mut self, start_offset: i64) {
        let eras = Arc::make_mut(&mut self.0);
        let begun = eras.partition_point(|era| era.start_offset <= start_offset);
        if let Some(current) = begun.checked_sub(1) {
            eras[current].start_offset = start_offset;
            eras.drain(..current);
        }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.0.len() as u64);
        for era in self.0.iter() {
            out.put_i32(era.epoch.0);
            out.put_i64(era.start_offset);
        }
    }

    pub fn decode(input: &mut Bytes) -> Result<Self, Flaw> {
        let mut eras = Vec::new();
        for _ in 0..input.try_get_u64()? {
            let epoch = LeaderEpoch(input.try_get_i32()?);
            eras.push(Era { epoch, start_offset: input.try_get_i64()? });
        }
        Ok(Self(Arc::new(eras)))
    }
}

/// Epochs are never negative, and never go back.
pub(crate) fn check_follows(last: Option<LeaderEpoch>, next: LeaderEpoch) -> Result<(), Flaw> {
    if next < last.unwrap_or(LeaderEpoch(0)) { Err(Flaw::Epoch(next)) } else { Ok(()) }
}
