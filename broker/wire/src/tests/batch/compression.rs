//! The codecs' limits and dialects.

use std::io::Write;

use lz4_flex::frame::{BlockMode, FrameEncoder, FrameInfo};

use super::{NO_LIMIT, batch_at, timestamps_of, with_payload};
use crate::ErrorCode;
use crate::batch::{Batch, BatchBuilder, BatchError, Compression, HEADER_SIZE};
use crate::tests::peak_memory;

const COMPRESSED: [Compression; 4] =
    [Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];

fn plain_records() -> Vec<u8> {
    batch_at(Compression::None, &[1, 2]).split_off(HEADER_SIZE)
}

/// Why two records that are stored as `payload` cannot be decompressed.
fn refusal(compression: Compression, payload: &[u8]) -> String {
    let bytes = with_payload(&batch_at(compression, &[1, 2]), payload);
    Batch::parse(&bytes).unwrap().records(NO_LIMIT).unwrap_err().to_string()
}

fn lz4_frame(info: FrameInfo) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(&plain_records()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_cap_on_decompression_is_exact() {
    let size = plain_records().len();
    for compression in COMPRESSED {
        let bytes = batch_at(compression, &[1, 2]);
        let batch = Batch::parse(&bytes).unwrap();
        assert_eq!(batch.records(size).unwrap().iter().count(), 2);
        let error = batch.records(size - 1).unwrap_err();
        assert_eq!(error, BatchError::DecompressedTooLarge { limit: size - 1 });
        assert_eq!(error.error_code(), ErrorCode::MESSAGE_TOO_LARGE);
    }
}

#[test]
fn decompression_stops_at_the_cap() {
    let zeros = vec![0; 16 << 20];
    for compression in COMPRESSED {
        let mut builder = BatchBuilder::new(compression);
        builder.push(0, None, Some(&zeros), &[]);
        let bytes = builder.build().unwrap();
        let limit = 100_000;
        let memory = peak_memory(|| {
            let error = Batch::parse(&bytes).unwrap().records(limit).unwrap_err();
            assert_eq!(error, BatchError::DecompressedTooLarge { limit });
        });
        assert!(memory < 1 << 20, "{compression} took {memory}");
        // The densest honest input must still be readable.
        assert_eq!(timestamps_of(&bytes), [0]);
    }
}

#[test]
fn a_stream_that_is_cut_or_has_a_tail_is_refused() {
    for compression in COMPRESSED {
        let payload = batch_at(compression, &[1, 2]).split_off(HEADER_SIZE);
        let expected = format!("not valid {compression}");
        for missing in 1..=8 {
            let reason = refusal(compression, &payload[..payload.len() - missing]);
            assert!(reason.contains(&expected), "{reason}");
        }
        let reason = refusal(compression, &[&payload[..], b"tail"].concat());
        assert!(reason.contains(&expected), "{reason}");
    }
}

#[test]
fn snappy_is_read_framed_or_raw() {
    let framed = batch_at(Compression::Snappy, &[1, 2]);
    assert!(framed[HEADER_SIZE..].starts_with(b"\x82SNAPPY\0"));
    let raw = snap::raw::Encoder::new().compress_vec(&plain_records()).unwrap();
    assert_eq!(timestamps_of(&framed), [1, 2]);
    assert_eq!(timestamps_of(&with_payload(&framed, &raw)), [1, 2]);
}

#[test]
fn snappy_framing_that_would_stop_a_java_consumer_is_refused() {
    let framed = batch_at(Compression::Snappy, &[1, 2]);
    let with_version = |version: i32| {
        let mut payload = framed[HEADER_SIZE..].to_vec();
        payload[8..12].copy_from_slice(&version.to_be_bytes());
        payload
    };
    for version in [0, -1, i32::MIN] {
        assert!(refusal(Compression::Snappy, &with_version(version)).contains("version"));
    }
    // Java reads any later one, such as a 1 that a client wrote little-endian.
    assert_eq!(timestamps_of(&with_payload(&framed, &with_version(1 << 24))), [1, 2]);
}

#[test]
fn a_snappy_block_cannot_claim_memory_that_it_does_not_fill() {
    let memory = peak_memory(|| {
        let reason = refusal(Compression::Snappy, &[0xff, 0xff, 0xff, 0x7f, 0]);
        assert!(reason.contains("claims more bytes"), "{reason}");
    });
    assert!(memory < 1 << 20, "{memory}");
}

#[test]
fn lz4_frames_that_we_write_have_independent_blocks() {
    let mut builder = BatchBuilder::new(Compression::Lz4);
    builder.push(0, None, Some(&vec![1; 300_000]), &[]);
    // Version 1 with independent blocks, of at most 64 KiB.
    assert_eq!(builder.build().unwrap()[HEADER_SIZE + 4..][..2], [0x60, 0x40]);
}

#[test]
fn lz4_frames_are_read_with_every_optional_part() {
    let size = plain_records().len() as u64;
    let info =
        FrameInfo::new().content_size(Some(size)).block_checksums(true).content_checksum(true);
    let bytes = with_payload(&batch_at(Compression::Lz4, &[1, 2]), &lz4_frame(info));
    assert_eq!(timestamps_of(&bytes), [1, 2]);
}

#[test]
fn lz4_frames_that_would_stop_a_java_consumer_are_refused() {
    let linked = lz4_frame(FrameInfo::new().block_mode(BlockMode::Linked));
    assert!(refusal(Compression::Lz4, &linked).contains("must be independent"));

    let mut hiding = lz4_frame(FrameInfo::new());
    let end_mark = hiding.len() - 4;
    hiding.splice(end_mark..end_mark, *b"\0\0\0\x80\x01\0\0\x80x");
    assert!(refusal(Compression::Lz4, &hiding).contains("empty block"));
}

#[test]
fn recompression_changes_only_the_codec() {
    for source in Compression::ALL {
        let bytes = batch_at(source, &[3, 1, 2]);
        for target in Compression::ALL {
            let recompressed = Batch::parse(&bytes).unwrap().recompress(target, NO_LIMIT).unwrap();
            assert_eq!(recompressed, batch_at(target, &[3, 1, 2]));
        }
    }
}

#[test]
fn codecs_have_the_names_of_compression_type() {
    let names = ["none", "gzip", "snappy", "lz4", "zstd"];
    assert_eq!(names.map(|name| name.parse::<Compression>().unwrap()), Compression::ALL);
    assert!("zip".parse::<Compression>().unwrap_err().to_string().contains("\"zip\""));
}
