//! Bounded reading from a frame.

use std::mem;

use bytes::{Buf, Bytes};

use super::{DecodeError, DecodeProblem, Field, Format, varint};

/// An element of one byte can decode to a struct of a hundred, so the bytes that remain are too
/// weak a bound on memory. The factor leaves room for long lists of partitions of one replica.
const BUDGET_PER_BYTE: usize = 8;
/// Lets small messages be as dense as they like.
const BUDGET_FLOOR: usize = 8 << 20;
/// What an allocator adds to each allocation, roughly.
const ALLOCATION_OVERHEAD: usize = 16;

/// The partitions, topics, groups and other array elements of one request, all together. It bounds
/// the work and the response, and leaves room for a fetch of every partition that a broker can hold.
pub const MAX_REQUEST_ITEMS: usize = 250_000;

/// The bytes that remain of a message, and the memory that decoding them may still take.
#[derive(Debug)]
pub struct Decoder<'a> {
    buf: &'a mut Bytes,
    budget: usize,
    /// How many more array elements may be read.
    items: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(buf: &'a mut Bytes) -> Self {
        let budget = Self::budget_for(buf.len());
        Self { buf, budget, items: usize::MAX }
    }

    /// For a request, which may hold [`MAX_REQUEST_ITEMS`].
    pub(super) fn of_request(buf: &'a mut Bytes) -> Self {
        Self { items: MAX_REQUEST_ITEMS, ..Self::new(buf) }
    }

    /// The most memory that decoding `size` bytes may allocate.
    pub fn budget_for(size: usize) -> usize {
        size.saturating_mul(BUDGET_PER_BYTE).saturating_add(BUDGET_FLOOR)
    }

    /// Takes the next `length` bytes, without copying them.
    pub fn take_bytes(&mut self, length: usize) -> Result<Bytes, DecodeError> {
        if length > self.buf.len() {
            return Err(self.truncated(length));
        }
        Ok(self.buf.split_to(length))
    }

    #[inline]
    pub fn take_array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let array = *self.buf.first_chunk().ok_or_else(|| self.truncated(N))?;
        self.buf.advance(N);
        Ok(array)
    }

    pub(super) fn take_string(&mut self, length: usize) -> Result<String, DecodeError> {
        self.buf.get(..length).ok_or_else(|| self.truncated(length))?;
        self.charge(length)?;
        let text = str::from_utf8(&self.buf[..length]).map_err(|_| DecodeProblem::InvalidUtf8)?;
        let text = text.to_owned();
        self.buf.advance(length);
        Ok(text)
    }

    fn take_varint(&mut self) -> Result<u32, DecodeError> {
        let mut rest = &self.buf[..];
        let value = varint::read_u32(&mut rest).ok_or(DecodeProblem::InvalidVarint)?;
        self.buf.advance(self.buf.len() - rest.len());
        Ok(value)
    }

    /// Reads a length that is a `Fixed` in versions that are not flexible. `None` is null.
    pub(super) fn take_length<Fixed: Field + Into<i32>>(
        &mut self,
        format: Format,
    ) -> Result<Option<usize>, DecodeError> {
        if format.flexible {
            return Ok((self.take_varint()? as usize).checked_sub(1));
        }
        match Fixed::read_from(self, format)?.into() {
            -1 => Ok(None),
            length => match usize::try_from(length) {
                Ok(length) => Ok(Some(length)),
                Err(_) => Err(DecodeProblem::NegativeLength(length).into()),
            },
        }
    }

    /// Reads an array's length, and makes sure that its elements can be afforded.
    pub(super) fn take_count(
        &mut self,
        format: Format,
        element_size: usize,
    ) -> Result<Option<usize>, DecodeError> {
        let Some(count) = self.take_length::<i32>(format)? else { return Ok(None) };
        let remaining = self.buf.len();
        if count > remaining {
            return Err(DecodeProblem::TooManyElements { count, remaining }.into());
        }
        self.items = self.items.checked_sub(count).ok_or(DecodeProblem::TooManyItems)?;
        self.charge(count.saturating_mul(element_size))?;
        Ok(Some(count))
    }

    /// Calls `visit` with each tag and a decoder over its value. What it leaves unread is skipped.
    pub fn take_tagged_fields(
        &mut self,
        visit: &mut dyn FnMut(u32, &mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        for _ in 0..self.take_varint()? {
            let tag = self.take_varint()?;
            let length = self.take_varint()? as usize;
            let value = self.take_bytes(length)?;
            let rest = mem::replace(self.buf, value);
            let outcome = visit(tag, self);
            *self.buf = rest;
            outcome?;
        }
        Ok(())
    }

    fn charge(&mut self, size: usize) -> Result<(), DecodeError> {
        if size > 0 {
            let cost = size.saturating_add(ALLOCATION_OVERHEAD);
            self.budget = self.budget.checked_sub(cost).ok_or(DecodeProblem::OverBudget)?;
        }
        Ok(())
    }

    fn truncated(&self, needed: usize) -> DecodeError {
        DecodeProblem::Truncated { needed, remaining: self.buf.len() }.into()
    }
}
