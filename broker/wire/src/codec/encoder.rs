//! Writing a message without copying its large payloads.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{EncodeError, varint};

/// Below this size a copy is cheaper than one more slice in a vectored write.
const SHARE_FROM: usize = 4096;

/// Collects encoded bytes. Large [`Bytes`] are held by reference.
#[derive(Debug, Default)]
pub struct Encoder {
    copied: Vec<u8>,
    /// Each shared payload, with the position in `copied` at which it belongs.
    shared: Vec<(usize, Bytes)>,
    shared_len: usize,
}

impl Encoder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.copied.len() + self.shared_len
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn put_slice(&mut self, bytes: &[u8]) {
        self.copied.extend_from_slice(bytes);
    }

    /// Like [`Self::put_slice`], but shares `bytes` if it is large.
    pub fn put_bytes(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARE_FROM {
            self.put_slice(bytes);
        } else {
            self.shared.push((self.copied.len(), bytes.clone()));
            self.shared_len += bytes.len();
        }
    }

    pub(crate) fn put_varint(&mut self, value: u64) {
        varint::write_unsigned(&mut self.copied, value);
    }

    /// Everything written, in one piece.
    pub fn into_bytes(self) -> Bytes {
        if self.shared.is_empty() {
            return self.copied.into();
        }
        self.into_chunks().make_contiguous().concat().into()
    }

    /// Everything written, in pieces that are never empty.
    pub(crate) fn into_chunks(self) -> VecDeque<Bytes> {
        let mut chunks = VecDeque::with_capacity(2 * self.shared.len() + 1);
        let copied = Bytes::from(self.copied);
        let mut start = 0;
        for (position, payload) in self.shared {
            chunks.extend([copied.slice(start..position), payload]);
            start = position;
        }
        chunks.push_back(copied.slice(start..));
        chunks.retain(|chunk| !chunk.is_empty());
        chunks
    }

    /// Writes a 32-bit size, and then the bytes that it counts.
    pub(crate) fn put_sized(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        let position = self.copied.len();
        self.put_slice(&[0; 4]);
        let start = self.len();
        write(self)?;
        let size = length_as_i32(self.len() - start)?;
        self.copied[position..position + 4].copy_from_slice(&size.to_be_bytes());
        Ok(())
    }
}

pub(super) fn length_as_i32(length: usize) -> Result<i32, EncodeError> {
    length.try_into().map_err(|_| EncodeError::too_long(length, i32::MAX as usize))
}
