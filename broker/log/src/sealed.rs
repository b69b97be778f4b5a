//! The envelope of small files: `version: u16`, the payload, and a CRC-32C of both.
//!
//! The envelope is the same in every version, so damage and a newer version can be told apart.

use bytes::{BufMut, Bytes, BytesMut};
use crc_fast::crc32_iscsi as crc32c;

/// How many bytes [`seal`] adds to a payload.
pub const OVERHEAD: usize = size_of::<u16>() + size_of::<u32>();

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsealError {
    #[error("it is cut short")]
    Truncated,
    #[error("its checksum does not match")]
    Checksum,
    #[error("it has format version {found}, and this release reads up to {newest_known}")]
    NewerVersion { found: u16, newest_known: u16 },
}

pub fn seal(version: u16, payload: &[u8]) -> Bytes {
    let mut sealed = BytesMut::with_capacity(payload.len() + OVERHEAD);
    sealed.put_u16(version);
    sealed.put_slice(payload);
    sealed.put_u32(crc32c(&sealed));
    sealed.freeze()
}

/// Checks an envelope, and returns its version and payload.
pub fn unseal(sealed: Bytes, newest_known: u16) -> Result<(u16, Bytes), UnsealError> {
    let (covered, crc) = sealed.split_last_chunk().ok_or(UnsealError::Truncated)?;
    let (version, payload) = covered.split_first_chunk().ok_or(UnsealError::Truncated)?;
    if crc32c(covered) != u32::from_be_bytes(*crc) {
        return Err(UnsealError::Checksum);
    }
    match u16::from_be_bytes(*version) {
        found if found > newest_known => Err(UnsealError::NewerVersion { found, newest_known }),
        version => Ok((version, sealed.slice_ref(payload))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payload_comes_back_with_its_version() {
        for payload in [&b""[..], b"payload"] {
            assert_eq!(unseal(seal(2, payload), 3), Ok((2, Bytes::from(payload))));
        }
    }

    #[test]
    fn a_newer_version_is_refused() {
        let refusal = UnsealError::NewerVersion { found: 4, newest_known: 3 };
        assert_eq!(unseal(seal(4, b"payload"), 3), Err(refusal));
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_damage() {
        let sealed = seal(1, b"payload");
        for bit in 0..sealed.len() * 8 {
            let mut damaged = sealed.to_vec();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(unseal(damaged.into(), 1), Err(UnsealError::Checksum));
        }
        for len in 0..sealed.len() {
            let expected =
                if len < OVERHEAD { UnsealError::Truncated } else { UnsealError::Checksum };
            assert_eq!(unseal(sealed.slice(..len), 1), Err(expected));
        }
    }
}
