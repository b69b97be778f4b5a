//! Snappy. Java clients wrap it in the framing of xerial's library; librdkafka sends one raw block.

use std::io;

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The framing's version, and the oldest version that can read it.
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const XERIAL_BLOCK_SIZE: usize = 32 << 10;
/// The densest element of the format copies 64 bytes for 3.
const MAX_EXPANSION: usize = 22;

/// Writes the xerial framing, which every client reads.
pub fn compress(plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    out.extend_from_slice(XERIAL_MAGIC);
    out.extend_from_slice(&XERIAL_VERSIONS);
    let mut encoder = snap::raw::Encoder::new();
    for block in plain.chunks(XERIAL_BLOCK_SIZE) {
        let compressed = encoder.compress_vec(block)?;
        let size = u32::try_from(compressed.len()).map_err(io::Error::other)?;
        out.extend_from_slice(&size.to_be_bytes());
        out.extend_from_slice(&compressed);
    }
    Ok(())
}

/// The plain bytes, or `None` if they are more than `limit`.
pub fn decompress(stored: &[u8], limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut plain = Vec::new();
    let Some(framed) = stored.strip_prefix(XERIAL_MAGIC) else {
        return Ok(append_block(stored, &mut plain, limit)?.then_some(plain));
    };
    let cut_short = || io::Error::other("the xerial framing is cut short");
    let mut rest = framed.get(XERIAL_VERSIONS.len()..).ok_or_else(cut_short)?;
    // Once in a log, such a batch would stop every Java consumer of the partition.
    if framed.first_chunk().is_some_and(|version| i32::from_be_bytes(*version) < 1) {
        return Err(io::Error::other("the xerial framing's version is below 1"));
    }
    while !rest.is_empty() {
        let (size, blocks) = rest.split_first_chunk().ok_or_else(cut_short)?;
        rest = blocks;
        let block = rest.split_off(..u32::from_be_bytes(*size) as usize).ok_or_else(cut_short)?;
        if !append_block(block, &mut plain, limit)? {
            return Ok(None);
        }
    }
    Ok(Some(plain))
}

/// Decompresses one raw block onto `plain`, and says whether it fitted within `limit`.
fn append_block(block: &[u8], plain: &mut Vec<u8>, limit: usize) -> io::Result<bool> {
    let claimed = snap::raw::decompress_len(block)?;
    if claimed > block.len().saturating_mul(MAX_EXPANSION) {
        return Err(io::Error::other("a block claims more bytes than it can hold"));
    }
    let start = plain.len();
    if claimed > limit - start {
        return Ok(false);
    }
    plain.resize(start + claimed, 0);
    snap::raw::Decoder::new().decompress(block, &mut plain[start..])?;
    Ok(true)
}
