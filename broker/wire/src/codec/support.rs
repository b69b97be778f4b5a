//! What the expansion of `messages!` calls. Logic lives here so that the expansion stays small.

pub use bytes::Bytes;

use super::{DecodeError, DecodeProblem, Decoder, EncodeError, EncodeProblem, Encoder};
use super::{Field, Format};
use crate::Message;

pub fn decode<M: Message + Field>(buf: &mut Bytes, version: i16) -> Result<M, DecodeError> {
    read_message(Decoder::new(buf), version)
}

pub(crate) fn decode_request<M: Message + Field>(
    buf: &mut Bytes,
    version: i16,
) -> Result<M, DecodeError> {
    read_message(Decoder::of_request(buf), version)
}

fn read_message<M: Message + Field>(mut input: Decoder, version: i16) -> Result<M, DecodeError> {
    if !M::VERSIONS.contains(version) {
        return Err(DecodeProblem::UnsupportedVersion { version, supported: M::VERSIONS }.into());
    }
    M::read_from(&mut input, Format { version, flexible: M::is_flexible(version) })
}

pub fn encode<M: Message + Field>(
    message: &M,
    out: &mut Encoder,
    version: i16,
) -> Result<(), EncodeError> {
    if !M::VERSIONS.contains(version) {
        return Err(EncodeProblem::UnsupportedVersion { version, supported: M::VERSIONS }.into());
    }
    message.write_to(out, Format { version, flexible: M::is_flexible(version) })
}

pub fn read<T: Field>(
    field: &mut T,
    name: &'static str,
    input: &mut Decoder<'_>,
    format: Format,
) -> Result<(), DecodeError> {
    *field = T::read_from(input, format).map_err(|error| error.within(name))?;
    Ok(())
}

pub fn write<T: Field>(
    field: &T,
    name: &'static str,
    out: &mut Encoder,
    format: Format,
) -> Result<(), EncodeError> {
    field.write_to(out, format).map_err(|error| error.within(name))
}

/// Reads an optional field in a version that has no null for it.
pub fn read_required<T: Field + Default>(
    field: &mut Option<T>,
    name: &'static str,
    input: &mut Decoder<'_>,
    format: Format,
) -> Result<(), DecodeError> {
    read(field.get_or_insert_default(), name, input, format)
}

/// Writes an optional field in a version that has no null for it.
pub fn write_required<T: Field + Default>(
    field: &Option<T>,
    name: &'static str,
    out: &mut Encoder,
    format: Format,
) -> Result<(), EncodeError> {
    write(field.as_ref().unwrap_or(&T::default()), name, out, format)
}

/// The tagged fields of one struct, gathered first because their count and sizes precede them.
#[derive(Default)]
pub struct TaggedFields(Vec<(u32, Bytes)>);

impl TaggedFields {
    /// Adds a field, unless it has its default value.
    pub fn add<T: Field + PartialEq>(
        &mut self,
        tag: u32,
        field: &T,
        default: &T,
        name: &'static str,
        format: Format,
    ) -> Result<(), EncodeError> {
        if field != default {
            let mut value = Encoder::new();
            write(field, name, &mut value, format)?;
            self.0.push((tag, value.into_bytes()));
        }
        Ok(())
    }

    pub fn write_to(&mut self, out: &mut Encoder) {
        self.0.sort_unstable_by_key(|(tag, _)| *tag);
        out.put_varint(self.0.len() as u64);
        for (tag, value) in &self.0 {
            out.put_varint(u64::from(*tag));
            out.put_varint(value.len() as u64);
            out.put_bytes(value);
        }
    }
}

pub const fn tags_are_distinct(mut tags: &[Option<u32>]) -> bool {
    while let [first, rest @ ..] = tags {
        let mut others = rest;
        while let [other, more @ ..] = others {
            if matches!((*first, *other), (Some(a), Some(b)) if a == b) {
                return false;
            }
            others = more;
        }
        tags = rest;
    }
    true
}
