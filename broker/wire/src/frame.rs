//! Frames: a 32-bit size, a header and a message.
//!
//! The encoders write the size. The decoders take a frame without it, as [`split_frame`] gives.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};

use crate::codec::{DecodeProblem, support};
use crate::{ApiKey, DecodeError, Decoder, EncodeError, Encoder, ErrorCode, Field, Format};
use crate::{Message, Request};

/// The number of bytes in a frame's size.
pub const SIZE_PREFIX: usize = 4;

/// Headers never use compact lengths, so that a request of any version can be answered.
const HEADER_FORMAT: Format = Format { version: 0, flexible: false };

/// An encoded frame, size included, ready for a vectored write.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    chunks: VecDeque<Bytes>,
    remaining: usize,
}

impl Frame {
    fn build(
        write: impl FnOnce(&mut Encoder) -> Result<(), EncodeError>,
    ) -> Result<Self, EncodeError> {
        let mut out = Encoder::new();
        out.put_sized(write)?;
        Ok(Self { remaining: out.len(), chunks: out.into_chunks() })
    }

    /// With no header, as the tokens after version 0 of `SaslHandshake` travel.
    pub fn bare(payload: &Bytes) -> Result<Self, EncodeError> {
        Self::build(|out| {
            out.put_bytes(payload);
            Ok(())
        })
    }

    /// What remains of the frame, in one piece.
    pub fn into_bytes(mut self) -> Bytes {
        match self.chunks.make_contiguous() {
            [only] => only.clone(),
            chunks => chunks.concat().into(),
        }
    }
}

impl Buf for Frame {
    fn remaining(&self) -> usize {
        self.remaining
    }

    fn chunk(&self) -> &[u8] {
        self.chunks.front().map_or(&[], |chunk| chunk)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        for (slice, chunk) in slices.iter_mut().zip(&self.chunks) {
            *slice = IoSlice::new(chunk);
        }
        slices.len().min(self.chunks.len())
    }

    fn advance(&mut self, mut count: usize) {
        assert!(count <= self.remaining, "advanced past the end of a frame");
        self.remaining -= count;
        while let Some(chunk) = self.chunks.front_mut() {
            if count < chunk.len() {
                return chunk.advance(count);
            }
            count -= chunk.len();
            self.chunks.pop_front();
        }
    }
}

/// The number of bytes that follow a size prefix, if it is at most `limit`.
pub fn frame_size(prefix: [u8; SIZE_PREFIX], limit: usize) -> Result<usize, DecodeError> {
    let claimed = i32::from_be_bytes(prefix);
    let size = usize::try_from(claimed).map_err(|_| DecodeProblem::NegativeLength(claimed))?;
    if size > limit {
        return Err(DecodeProblem::FrameTooLarge { size, limit }.into());
    }
    Ok(size)
}

/// Takes the first frame from `received`, without its size, once all of it has arrived.
pub fn split_frame(received: &mut BytesMut, limit: usize) -> Result<Option<Bytes>, DecodeError> {
    let Some((prefix, rest)) = received.split_first_chunk() else { return Ok(None) };
    let size = frame_size(*prefix, limit)?;
    if rest.len() < size {
        return Ok(None);
    }
    received.advance(SIZE_PREFIX);
    Ok(Some(received.split_to(size).freeze()))
}

crate::messages! {
    /// The part of a request's header that is the same for every API and version.
    #[derive(Eq)]
    pub struct RequestHeader {
        api_key: ApiKey,
        api_version: i16,
        correlation_id: i32,
        client_id: Option<String>,
    }
}

impl RequestHeader {
    /// Takes the header from the front of `frame`, whether or not its key and version are known.
    ///
    /// Only the API says whether tagged fields follow, so those are left for [`decode_request`].
    pub fn decode(frame: &mut Bytes) -> Result<Self, DecodeError> {
        Self::read_from(&mut Decoder::new(frame), HEADER_FORMAT)
    }
}

/// Decodes what [`RequestHeader::decode`] left of a frame.
///
/// Bytes after the request are ignored, as Kafka ignores them.
pub fn decode_request<R: Request>(mut rest: Bytes, version: i16) -> Result<R, DecodeError> {
    if R::VERSIONS.contains(version) && R::is_flexible(version) {
        skip_header_tags(&mut rest)?;
    }
    support::decode_request(&mut rest, version)
}

pub fn encode_request<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: Option<&str>,
) -> Result<Frame, EncodeError> {
    let client_id = client_id.map(str::to_owned);
    let header = RequestHeader { api_key: R::KEY, api_version: version, correlation_id, client_id };
    Frame::build(|out| {
        header.write_to(out, HEADER_FORMAT)?;
        if R::is_flexible(version) {
            out.put_varint(0);
        }
        request.encode(out, version)
    })
}

/// Encodes the response to an `R`.
pub fn encode_response<R: Request>(
    response: &R::Response,
    version: i16,
    correlation_id: i32,
) -> Result<Frame, EncodeError> {
    Frame::build(|out| {
        correlation_id.write_to(out, HEADER_FORMAT)?;
        if response_header_has_tags::<R>(version) {
            out.put_varint(0);
        }
        response.encode(out, version)
    })
}

/// Decodes the response to an `R` that was sent at `version`, and returns its correlation id too.
///
/// A broker that does not know the version of an `ApiVersions` request answers in version 0
/// (KIP-511). That answer is decoded as well.
pub fn decode_response<R: Request>(
    mut frame: Bytes,
    version: i16,
) -> Result<(i32, R::Response), DecodeError> {
    let correlation_id = i32::read_from(&mut Decoder::new(&mut frame), HEADER_FORMAT)?;
    if response_header_has_tags::<R>(version) {
        skip_header_tags(&mut frame)?;
    }
    let fell_back = R::KEY == ApiKey::API_VERSIONS
        && frame.starts_with(&ErrorCode::UNSUPPORTED_VERSION.0.to_be_bytes());
    let response = R::Response::decode(&mut frame, if fell_back { 0 } else { version })?;
    Ok((correlation_id, response))
}

/// A client reads the `ApiVersions` response before it knows what the broker can write.
fn response_header_has_tags<R: Request>(version: i16) -> bool {
    R::KEY != ApiKey::API_VERSIONS && R::Response::is_flexible(version)
}

fn skip_header_tags(frame: &mut Bytes) -> Result<(), DecodeError> {
    Decoder::new(frame).take_tagged_fields(&mut |_, _| Ok(()))
}
