//! How each Rust type appears on the wire.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::encoder::length_as_i32;
use super::{DecodeError, DecodeProblem, Decoder, EncodeError, Encoder};
use crate::Uuid;

/// The limit holds in flexible versions too, so a string that was read can always be written.
const MAX_STRING_LENGTH: usize = i16::MAX as usize;

/// The version of the enclosing message, which every field within it follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub version: i16,
    /// Whether lengths are compact and structs end in tagged fields (KIP-482).
    pub flexible: bool,
}

/// A type that can be a field of a message.
///
/// [`messages!`](crate::messages!) implements it for structs and
/// [`newtype_field!`](crate::newtype_field) for ids. Write it by hand for an enum.
pub trait Field: Sized {
    fn read_from(input: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError>;

    fn write_to(&self, out: &mut Encoder, format: Format) -> Result<(), EncodeError>;

    /// Reads an `Option<Self>`. A type with no length to hold the null has a marker byte before it.
    fn read_nullable(input: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        if i8::read_from(input, format)? < 0 {
            return Ok(None);
        }
        Self::read_from(input, format).map(Some)
    }

    /// Writes what [`Self::read_nullable`] reads.
    fn write_nullable(
        value: Option<&Self>,
        out: &mut Encoder,
        format: Format,
    ) -> Result<(), EncodeError> {
        let Some(value) = value else { return (-1_i8).write_to(out, format) };
        1_i8.write_to(out, format)?;
        value.write_to(out, format)
    }
}

/// Implements [`Field`] for tuple structs of one member, which are coded as that member.
///
/// ```
/// #[derive(Clone, Copy, Debug, Default, PartialEq)]
/// struct Generation(i32);
///
/// klamm_wire::newtype_field!(Generation);
/// ```
#[macro_export]
macro_rules! newtype_field {
    ($($name:ty),+ $(,)?) => {$(
        impl $crate::Field for $name {
            #[inline]
            fn read_from(
                input: &mut $crate::Decoder<'_>,
                format: $crate::Format,
            ) -> ::core::result::Result<Self, $crate::DecodeError> {
                $crate::Field::read_from(input, format).map(Self)
            }

            #[inline]
            fn write_to(
                &self,
                out: &mut $crate::Encoder,
                format: $crate::Format,
            ) -> ::core::result::Result<(), $crate::EncodeError> {
                $crate::Field::write_to(&self.0, out, format)
            }
        }
    )+};
}

macro_rules! big_endian_fields {
    ($($number:ty),*) => {$(
        impl Field for $number {
            #[inline]
            fn read_from(input: &mut Decoder<'_>, _: Format) -> Result<Self, DecodeError> {
                input.take_array().map(Self::from_be_bytes)
            }

            #[inline]
            fn write_to(&self, out: &mut Encoder, _: Format) -> Result<(), EncodeError> {
                out.put_slice(&self.to_be_bytes());
                Ok(())
            }
        }
    )*};
}

big_endian_fields!(i8, i16, i32, i64, u8, u16, u32, u64, f64);

impl Field for bool {
    fn read_from(input: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        Ok(u8::read_from(input, format)? != 0)
    }

    fn write_to(&self, out: &mut Encoder, format: Format) -> Result<(), EncodeError> {
        u8::from(*self).write_to(out, format)
    }
}

impl Field for Uuid {
    fn read_from(input: &mut Decoder<'_>, _: Format) -> Result<Self, DecodeError> {
        input.take_array().map(Self)
    }

    fn write_to(&self, out: &mut Encoder, _: Format) -> Result<(), EncodeError> {
        out.put_slice(&self.0);
        Ok(())
    }
}

impl<T: Field> Field for Option<T> {
    fn read_from(input: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
        T::read_nullable(input, format)
    }

    fn write_to(&self, out: &mut Encoder, format: Format) -> Result<(), EncodeError> {
        T::write_nullable(self.as_ref(), out, format)
    }
}

/// The plain methods of a type whose length holds the null, in terms of its nullable ones.
macro_rules! via_nullable {
    () => {
        fn read_from(input: &mut Decoder<'_>, format: Format) -> Result<Self, DecodeError> {
            Self::read_nullable(input, format)?.ok_or_else(|| DecodeProblem::UnexpectedNull.into())
        }

        fn write_to(&self, out: &mut Encoder, format: Format) -> Result<(), EncodeError> {
            Self::write_nullable(Some(self), out, format)
        }
    };
}

impl Field for String {
    via_nullable!();

    fn read_nullable(input: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        let Some(length) = input.take_length::<i16>(format)? else { return Ok(None) };
        if length > MAX_STRING_LENGTH {
            return Err(DecodeProblem::StringTooLong(length).into());
        }
        input.take_string(length).map(Some)
    }

    fn write_nullable(
        value: Option<&Self>,
        out: &mut Encoder,
        format: Format,
    ) -> Result<(), EncodeError> {
        let length = value.map_or(Ok(-1), |text| {
            i16::try_from(text.len())
                .map_err(|_| EncodeError::too_long(text.len(), MAX_STRING_LENGTH))
        })?;
        write_length(length, out, format)?;
        out.put_slice(value.map_or(&[], String::as_bytes));
        Ok(())
    }
}

impl Field for Bytes {
    via_nullable!();

    fn read_nullable(input: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        input.take_length::<i32>(format)?.map(|length| input.take_bytes(length)).transpose()
    }

    fn write_nullable(
        value: Option<&Self>,
        out: &mut Encoder,
        format: Format,
    ) -> Result<(), EncodeError> {
        write_count(value.map(Bytes::len), out, format)?;
        if let Some(bytes) = value {
            out.put_bytes(bytes);
        }
        Ok(())
    }
}

impl<T: Field> Field for Vec<T> {
    via_nullable!();

    fn read_nullable(input: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        let Some(count) = input.take_count(format, size_of::<T>())? else { return Ok(None) };
        let mut elements = Vec::with_capacity(count);
        while elements.len() < count {
            elements.push(T::read_from(input, format)?);
        }
        Ok(Some(elements))
    }

    fn write_nullable(
        value: Option<&Self>,
        out: &mut Encoder,
        format: Format,
    ) -> Result<(), EncodeError> {
        let Some(elements) = value else { return write_count(None, out, format) };
        write_count(Some(elements.len()), out, format)?;
        for element in elements {
            element.write_to(out, format)?;
        }
        Ok(())
    }
}

/// An array of entries in key order, each a key and then its value. Kafka has no such type.
impl<K: Field + Ord, V: Field> Field for BTreeMap<K, V> {
    via_nullable!();

    fn read_nullable(input: &mut Decoder<'_>, format: Format) -> Result<Option<Self>, DecodeError> {
        // The nodes of a tree that is filled in order stay half empty.
        let entry_size = 2 * size_of::<(K, V)>();
        let Some(count) = input.take_count(format, entry_size)? else { return Ok(None) };
        let mut map = Self::new();
        for _ in 0..count {
            if map.insert(K::read_from(input, format)?, V::read_from(input, format)?).is_some() {
                return Err(DecodeError::invalid("the map repeats a key"));
            }
        }
        Ok(Some(map))
    }

    fn write_nullable(
        value: Option<&Self>,
        out: &mut Encoder,
        format: Format,
    ) -> Result<(), EncodeError> {
        write_count(value.map(Self::len), out, format)?;
        for (key, value) in value.into_iter().flatten() {
            key.write_to(out, format)?;
            value.write_to(out, format)?;
        }
        Ok(())
    }
}

fn write_count(count: Option<usize>, out: &mut Encoder, format: Format) -> Result<(), EncodeError> {
    write_length(count.map_or(Ok(-1), length_as_i32)?, out, format)
}

/// Writes a length, where -1 is null.
fn write_length(
    length: impl Field + Into<i64>,
    out: &mut Encoder,
    format: Format,
) -> Result<(), EncodeError> {
    if !format.flexible {
        return length.write_to(out, format);
    }
    out.put_varint((length.into() + 1).cast_unsigned());
    Ok(())
}
