//! LZ4 frames, within what Kafka's Java client can read.

use std::io::{self, Write};

use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

const FRAME_MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
const INDEPENDENT_BLOCKS: u8 = 0x20;
const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
/// The top bit of a block's size says that it is stored uncompressed.
const BLOCK_SIZE_MASK: u32 = 0x7fff_ffff;

pub fn compress(plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let info = FrameInfo::new().block_mode(BlockMode::Independent).block_size(BlockSize::Max64KB);
    let mut encoder = FrameEncoder::with_frame_info(info, out);
    encoder.write_all(plain)?;
    encoder.finish()?;
    Ok(())
}

/// The plain bytes, or `None` if they are more than `limit`.
pub fn decompress(stored: &[u8], limit: usize) -> io::Result<Option<Vec<u8>>> {
    check_frame(stored)?;
    let mut decoder = FrameDecoder::new(stored);
    let plain = super::read_within(&mut decoder, limit)?;
    // The decoder takes an empty block for the end, which would leave the rest unchecked.
    if plain.is_some() && !decoder.get_ref().is_empty() {
        return Err(io::Error::other("the frame has an empty block"));
    }
    Ok(plain)
}

/// Makes sure that `stored` is exactly one whole frame of independent blocks.
///
/// `lz4_flex` also takes linked blocks and frames without an end. Once in a log, either would
/// stop every Java consumer of the partition.
fn check_frame(stored: &[u8]) -> io::Result<()> {
    let Some([flags, rest @ ..]) = stored.strip_prefix(&FRAME_MAGIC) else {
        return Err(io::Error::other("the frame's magic number is missing"));
    };
    if flags & INDEPENDENT_BLOCKS == 0 {
        return Err(io::Error::other("the frame's blocks must be independent"));
    }
    match after_frame(*flags, rest) {
        Some([]) => Ok(()),
        Some(_) => Err(io::Error::other("bytes follow the frame")),
        None => Err(io::Error::other("the frame is cut short")),
    }
}

/// Walks from the byte after a frame's flags to the frame's end.
fn after_frame(flags: u8, mut rest: &[u8]) -> Option<&[u8]> {
    let size_if = |flag, size| if flags & flag == 0 { 0 } else { size };
    // The block size byte and the header's checksum surround the optional content size.
    rest = rest.get(2 + size_if(CONTENT_SIZE, 8)..)?;
    loop {
        let (size, block) = rest.split_first_chunk()?;
        rest = match u32::from_le_bytes(*size) {
            0 => return block.get(size_if(CONTENT_CHECKSUM, 4)..),
            size => block.get((size & BLOCK_SIZE_MASK) as usize + size_if(BLOCK_CHECKSUMS, 4)..)?,
        };
    }
}
