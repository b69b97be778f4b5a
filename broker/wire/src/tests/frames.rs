//! Size prefixes, headers, and frames as buffers.

use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};
use proptest::prelude::*;

use super::check;
use crate::codec::DecodeProblem;
use crate::frame::{self, Frame, RequestHeader, SIZE_PREFIX};
use crate::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use crate::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use crate::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use crate::{ApiKey, ErrorCode, Message};

fn payload(frame: Frame) -> Bytes {
    let mut received = BytesMut::from(frame.into_bytes());
    let payload = frame::split_frame(&mut received, usize::MAX).unwrap().unwrap();
    assert!(received.is_empty());
    payload
}

fn produce(payloads: &[Bytes]) -> ProduceRequest {
    let partition =
        |records: &Bytes| PartitionProduceData { index: 1, records: Some(records.clone()) };
    let partition_data = payloads.iter().map(partition).collect();
    let topic = TopicProduceData { name: "t".into(), partition_data, ..Default::default() };
    ProduceRequest { topic_data: vec![topic], ..Default::default() }
}

#[test]
fn the_header_of_an_unknown_api_or_version_is_readable() {
    for (key, version) in [(ApiKey(31_000), 0), (ApiKey::API_VERSIONS, 99)] {
        let start = [key.0.to_be_bytes(), i16::to_be_bytes(version)].concat();
        let mut bytes = Bytes::from([&start[..], b"\0\0\0\x07\0\x02me\xff\xff"].concat());
        let expected = RequestHeader {
            api_key: key,
            api_version: version,
            correlation_id: 7,
            client_id: Some("me".into()),
        };
        assert_eq!(RequestHeader::decode(&mut bytes), Ok(expected));
        let problem = frame::decode_request::<ApiVersionsRequest>(bytes, 99).unwrap_err().problem;
        assert!(matches!(problem, DecodeProblem::UnsupportedVersion { version: 99, .. }));
    }
}

#[test]
fn the_client_id_is_not_compact_in_a_flexible_request() {
    let encode = |client_id| {
        payload(frame::encode_request(&ApiVersionsRequest::default(), 3, 7, client_id).unwrap())
    };
    assert_eq!(encode(Some("me")), b"\0\x12\0\x03\0\0\0\x07\0\x02me\0\x01\x01\0"[..]);
    assert_eq!(encode(None), b"\0\x12\0\x03\0\0\0\x07\xff\xff\0\x01\x01\0"[..]);
}

#[test]
fn the_api_versions_response_header_never_has_tags() {
    let response = ApiVersionsResponse::default();
    let bytes = payload(frame::encode_response::<ApiVersionsRequest>(&response, 4, 7).unwrap());
    assert_eq!(bytes[4..], response.to_bytes(4).unwrap());
    assert_eq!(frame::decode_response::<ApiVersionsRequest>(bytes, 4), Ok((7, response)));
}

#[test]
fn a_refused_api_versions_request_is_answered_in_version_0() {
    let response = ApiVersionsResponse {
        error_code: ErrorCode::UNSUPPORTED_VERSION,
        api_keys: vec![ApiVersion {
            api_key: ApiKey::API_VERSIONS,
            min_version: 0,
            max_version: 2,
        }],
        ..Default::default()
    };
    let bytes = payload(frame::encode_response::<ApiVersionsRequest>(&response, 0, 7).unwrap());
    assert_eq!(frame::decode_response::<ApiVersionsRequest>(bytes, 4), Ok((7, response)));
}

#[test]
fn tags_in_headers_and_bytes_after_the_body_are_skipped() {
    let tags = [1, 5, 2, 0xaa, 0xbb];
    let request = HeartbeatRequest { generation_id: 3, ..Default::default() };
    let rest = [&tags[..], &request.to_bytes(4).unwrap(), b"extra"].concat();
    assert_eq!(frame::decode_request(rest.into(), 4), Ok(request));

    let response = HeartbeatResponse { throttle_time_ms: 3, ..Default::default() };
    let bytes = [&[0, 0, 0, 7], &tags[..], &response.to_bytes(4).unwrap()].concat();
    assert_eq!(frame::decode_response::<HeartbeatRequest>(bytes.into(), 4), Ok((7, response)));
}

#[test]
fn frames_are_split_as_they_arrive() {
    let mut received = BytesMut::new();
    let mut frames = Vec::new();
    for byte in b"\0\0\0\x02hi\0\0\0\0\0\0\0\x01" {
        received.extend([byte]);
        frames.extend(frame::split_frame(&mut received, 2).unwrap());
    }
    assert_eq!(frames, ["hi", ""]);
    assert_eq!(received.len(), SIZE_PREFIX);
}

#[test]
fn a_bad_size_is_refused_before_the_frame_arrives() {
    let split = |prefix: &[u8]| frame::split_frame(&mut prefix.into(), 2).unwrap_err().problem;
    assert_eq!(split(&[0, 0, 0, 3]), DecodeProblem::FrameTooLarge { size: 3, limit: 2 });
    assert_eq!(split(&[0xff; 4]), DecodeProblem::NegativeLength(-1));
}

#[test]
fn large_records_are_copied_in_neither_direction() {
    let records = Bytes::from(vec![7; 100_000]);
    let request = produce(std::slice::from_ref(&records));
    let frame = frame::encode_request(&request, 12, 1, None).unwrap();
    let mut slices = [IoSlice::new(&[]); 4];
    assert_eq!(frame.chunks_vectored(&mut slices), 3);
    assert_eq!(slices[1].as_ptr(), records.as_ptr());

    let mut received = payload(frame);
    let span = received.as_ptr_range();
    RequestHeader::decode(&mut received).unwrap();
    let decoded: ProduceRequest = frame::decode_request(received, 12).unwrap();
    assert_eq!(decoded, request);
    let records = decoded.topic_data[0].partition_data[0].records.as_ref().unwrap();
    assert!(span.contains(&records.as_ptr()));
}

#[test]
fn partial_vectored_writes_deliver_the_whole_frame() {
    let sizes = prop::collection::vec(0..9000_usize, 0..5);
    check(64, (sizes, 1..6000_usize, 1..4_usize), |(sizes, step, slice_count)| {
        let payloads: Vec<_> = (1..).zip(sizes).map(|(n, size)| vec![n; size].into()).collect();
        let request = produce(&payloads);
        let mut frame = frame::encode_request(&request, 8, 1, None).unwrap();
        let mut written = Vec::new();
        while frame.has_remaining() {
            let mut slices = vec![IoSlice::new(&[]); slice_count];
            let filled = frame.chunks_vectored(&mut slices);
            assert_eq!(frame.chunk(), &*slices[0]);
            let before = written.len();
            written.extend(slices[..filled].iter().flat_map(|slice| slice.iter()).take(step));
            frame.advance(written.len() - before);
        }
        let mut rest = frame::split_frame(&mut written[..].into(), usize::MAX).unwrap().unwrap();
        RequestHeader::decode(&mut rest).unwrap();
        assert_eq!(rest, request.to_bytes(8).unwrap());
        assert_eq!(frame::decode_request(rest, 8), Ok(request));
    });
}
