//! The request decoder. An input is what a connection has received.

mod apis;

use std::fmt::Debug;

use bytes::{Bytes, BytesMut};
use klamm_wire::frame::{self, RequestHeader, SIZE_PREFIX};
use klamm_wire::{ApiKey, Decoder, Request, VersionRange};

use self::apis::APIS;
use crate::memory;

const MAX_FRAME_BYTES: usize = 1 << 20;
/// The budget has a floor of megabytes, which would let a small frame waste much unnoticed.
const MAX_MEMORY_PER_BYTE: usize = 512;

struct Api {
    #[cfg(test)]
    name: fn() -> &'static str,
    key: ApiKey,
    versions: VersionRange,
    check: fn(&RequestHeader, Bytes),
    seed: fn(i16) -> Vec<u8>,
}

impl Api {
    const fn of<R: Request + Debug + PartialEq>() -> Self {
        Self {
            #[cfg(test)]
            name: std::any::type_name::<R>,
            key: R::KEY,
            versions: R::VERSIONS,
            check: check::<R>,
            seed: |version| encode(&R::default(), version, Some("seed")).to_vec(),
        }
    }
}

pub fn run(input: &[u8]) {
    let mut received = BytesMut::from(input);
    let mut taken = 0;
    while let Ok(Some(frame)) = frame::split_frame(&mut received, MAX_FRAME_BYTES) {
        taken += SIZE_PREFIX + frame.len();
        assert_eq!(input[taken - frame.len()..], [&frame[..], &received].concat());
        decode(frame);
    }
    // A mutation that changes the length seldom changes the size in front to match.
    if !received.is_empty() {
        decode(received.split_off(SIZE_PREFIX.min(received.len())).freeze());
    }
}

fn decode(mut frame: Bytes) {
    let limit = memory_limit(&frame);
    if let Ok(header) = memory::within(limit, || RequestHeader::decode(&mut frame))
        && let Some(api) = APIS.iter().find(|api| api.key == header.api_key)
    {
        (api.check)(&header, frame);
    }
}

fn memory_limit(bytes: &[u8]) -> usize {
    Decoder::budget_for(bytes.len()).min(MAX_MEMORY_PER_BYTE * (bytes.len() + 1))
}

fn check<R: Request + Debug + PartialEq>(header: &RequestHeader, rest: Bytes) {
    let (version, client_id) = (header.api_version, header.client_id.as_deref());
    let decoded = memory::within(memory_limit(&rest), || frame::decode_request::<R>(rest, version));
    let Ok(request) = decoded else { return };
    assert!(R::VERSIONS.contains(version), "version {version} of {} was read", R::KEY);

    // A broker forwards requests to the controller, which must see the same.
    let encoded = encode(&request, version, client_id);
    let mut rest = encoded.slice(SIZE_PREFIX..);
    let header_again = RequestHeader::decode(&mut rest).expect("a header that was written");
    assert_eq!(header_again, RequestHeader { correlation_id: 0, ..header.clone() });
    let again: R = frame::decode_request(rest, version).expect("what was written can be read");
    // A request that holds a NaN equals nothing, but its text does.
    assert!(again == request || format!("{again:?}") == format!("{request:?}"), "{request:?}");
    assert_eq!(encode(&again, version, client_id), encoded);
}

fn encode<R: Request>(request: &R, version: i16, client_id: Option<&str>) -> Bytes {
    let frame = frame::encode_request(request, version, 0, client_id);
    frame.expect("what was read can be written").into_bytes()
}

pub fn seeds() -> Vec<Vec<u8>> {
    APIS.iter().flat_map(|api| api.versions.iter().map(api.seed)).collect()
}
