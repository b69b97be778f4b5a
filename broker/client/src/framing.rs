//! Reads size-prefixed frames from a stream.

use std::io;

use bytes::{BufMut, Bytes};
use tokio::io::{AsyncRead, AsyncReadExt};

/// What a peer can make us reserve by announcing a frame and sending none of it. A follower's
/// responses fit, so they are never copied.
const FIRST_ALLOCATION_BYTES: usize = 16 << 20;

/// Why no frame could be read. The stream is unusable afterwards.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("{0}")]
    Io(io::Error),
    #[error("the peer closed the connection in the middle of a frame")]
    Truncated,
    #[error(
        "the peer announced a frame of {announced} bytes, outside 0 to {max_bytes}; \
         it may not be speaking plaintext Kafka"
    )]
    BadSize { announced: i32, max_bytes: usize },
}

/// Reads one frame and returns it without its size prefix, or `None` if the peer closed the
/// stream between frames.
///
/// Beyond 16 MiB the buffer grows with the bytes that have arrived, not with the size that the peer announced.
/// Nothing is read past the frame. Dropping the future half-way loses the stream's position.
pub async fn read_frame<R>(reader: &mut R, max_bytes: usize) -> Result<Option<Bytes>, FrameError>
where
    R: AsyncRead + Unpin + ?Sized,
{
    let Some(announced) = read_size(reader).await? else {
        return Ok(None);
    };
    let size = usize::try_from(announced)
        .ok()
        .filter(|size| *size <= max_bytes)
        .ok_or(FrameError::BadSize { announced, max_bytes })?;

    let mut frame = Vec::new();
    while frame.len() < size {
        let missing = size - frame.len();
        if frame.len() == frame.capacity() {
            frame.reserve_exact(growth(frame.len(), missing));
        }
        let read = reader.read_buf(&mut (&mut frame).limit(missing)).await;
        if read.map_err(FrameError::Io)? == 0 {
            return Err(FrameError::Truncated);
        }
    }
    Ok(Some(frame.into()))
}

async fn read_size<R>(reader: &mut R) -> Result<Option<i32>, FrameError>
where
    R: AsyncRead + Unpin + ?Sized,
{
    let mut prefix = [0; 4];
    let mut filled = 0;
    while filled < prefix.len() {
        match reader.read(&mut prefix[filled..]).await.map_err(FrameError::Io)? {
            0 if filled == 0 => return Ok(None),
            0 => return Err(FrameError::Truncated),
            read => filled += read,
        }
    }
    Ok(Some(i32::from_be_bytes(prefix)))
}

/// Quadrupling keeps the copying of a large frame to a third of its size.
fn growth(received: usize, missing: usize) -> usize {
    received.saturating_mul(3).max(FIRST_ALLOCATION_BYTES).min(missing)
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn frames_are_read_one_by_one_until_a_clean_close() {
        let mut stream: &[u8] = b"\0\0\0\x02ab\0\0\0\0\0\0\0\x01c";
        for expected in [&b"ab"[..], b"", b"c"] {
            assert_eq!(read_frame(&mut stream, 2).await.unwrap().unwrap(), expected);
        }
        assert_eq!(read_frame(&mut stream, 2).await.unwrap(), None);
    }

    #[tokio::test]
    async fn a_close_inside_a_frame_is_not_clean() {
        let frame = b"\0\0\0\x02ab";
        for length in 1..frame.len() {
            let outcome = read_frame(&mut &frame[..length], 2).await;
            assert!(matches!(outcome, Err(FrameError::Truncated)), "{length}: {outcome:?}");
        }
    }

    #[tokio::test]
    async fn a_negative_or_oversized_frame_is_refused() {
        for size in [-1, i32::MIN, 101, i32::MAX] {
            let outcome = read_frame(&mut &size.to_be_bytes()[..], 100).await;
            assert!(
                matches!(outcome, Err(FrameError::BadSize { announced, .. }) if announced == size)
            );
        }
    }

    #[tokio::test]
    async fn a_large_frame_that_trickles_in_arrives_whole() {
        let payload: Vec<u8> = (0..=250).cycle().take(300_000).collect();
        let (mut near, mut far) = tokio::io::duplex(1021);
        let write = async {
            far.write_i32(300_000).await.unwrap();
            far.write_all(&payload).await.unwrap();
        };
        let (frame, ()) = tokio::join!(read_frame(&mut near, 300_000), write);
        assert_eq!(frame.unwrap().unwrap(), payload);
    }

    #[test]
    fn memory_follows_what_arrived_and_not_what_was_announced() {
        assert_eq!(growth(0, 1 << 30), FIRST_ALLOCATION_BYTES);
        assert_eq!(growth(1 << 24, 1 << 30), 3 << 24);
        assert_eq!(growth(1 << 20, 10), 10);
    }
}
