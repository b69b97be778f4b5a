//! The codecs that a batch's records can be compressed with.

mod lz4;
mod snappy;

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read, Write};
use std::str::FromStr;

use super::BatchError;

/// A cap on one batch's decompressed records, for callers that have no better one. Whoever reads
/// a log needs a cap at least as high as the one under which its batches were accepted.
pub const MAX_DECOMPRESSED_SIZE: usize = 256 << 20;

/// A codec. The discriminant is its id in a batch's attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Compression {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    /// The name in a producer's `compression.type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    pub(super) fn from_id(id: i16) -> Result<Self, BatchError> {
        let codec = Self::ALL.into_iter().find(|&codec| codec as i16 == id);
        codec.ok_or(BatchError::UnknownCompression(id))
    }

    /// Appends the compressed form of `plain` to `out`.
    pub(super) fn compress(self, plain: &[u8], out: &mut Vec<u8>) -> Result<(), BatchError> {
        match self {
            Self::None => out.write_all(plain),
            Self::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(out, flate2::Compression::default());
                encoder.write_all(plain).and_then(|()| encoder.try_finish())
            }
            Self::Snappy => snappy::compress(plain, out),
            Self::Lz4 => lz4::compress(plain, out),
            Self::Zstd => zstd::bulk::compress(plain, zstd::DEFAULT_COMPRESSION_LEVEL)
                .and_then(|compressed| out.write_all(&compressed)),
        }
        .map_err(|error| BatchError::Compression { codec: self, reason: error.to_string() })
    }

    /// Stops as soon as the output would pass `limit`. Plain bytes are borrowed, at any size.
    pub(super) fn decompress(
        self,
        stored: &[u8],
        limit: usize,
    ) -> Result<Cow<'_, [u8]>, BatchError> {
        let plain = match self {
            Self::None => return Ok(Cow::Borrowed(stored)),
            Self::Gzip => read_within(flate2::bufread::MultiGzDecoder::new(stored), limit),
            Self::Snappy => snappy::decompress(stored, limit),
            Self::Lz4 => lz4::decompress(stored, limit),
            Self::Zstd => zstd::stream::read::Decoder::with_buffer(stored)
                .and_then(|decoder| read_within(decoder, limit)),
        };
        match plain {
            Ok(Some(plain)) => Ok(Cow::Owned(plain)),
            Ok(None) => Err(BatchError::DecompressedTooLarge { limit }),
            Err(error) => Err(BatchError::Decompression { codec: self, reason: error.to_string() }),
        }
    }
}

/// Everything that `decoder` gives, or `None` if that is more than `limit`.
fn read_within(mut decoder: impl Read, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut plain = Vec::new();
    decoder.by_ref().take(limit as u64).read_to_end(&mut plain)?;
    let has_more = plain.len() == limit && decoder.read(&mut [0])? > 0;
    Ok((!has_more).then_some(plain))
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a compression codec: use none, gzip, snappy, lz4 or zstd")]
pub struct UnknownCompression(String);

impl FromStr for Compression {
    type Err = UnknownCompression;

    fn from_str(name: &str) -> Result<Self, UnknownCompression> {
        let codec = Self::ALL.into_iter().find(|codec| codec.name() == name);
        codec.ok_or_else(|| UnknownCompression(name.to_owned()))
    }
}
