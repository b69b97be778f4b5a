//! Every message against `kafka-protocol`, in every version that both know.

use std::fmt::Debug;

use bytes::{Bytes, BytesMut};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use super::sample::{Choices, Leaves, Sample};
use super::{check, with_kafka_apis};
use crate::frame::{self, SIZE_PREFIX};
use crate::{ErrorCode, Message, Request};

/// Fields of `InitProducerId` 6, which is not stable.
const ONLY_THEIRS: [&str; 4] =
    ["enable_2_pc", "keep_prepared_txn", "ongoing_txn_producer_id", "ongoing_txn_producer_epoch"];

/// Fields of versions that are newer than their release, and Klamm's own tagged ones.
const ONLY_OURS: [&str; 3] = [".is_cordoned", ".transaction_version", ".klamm_"];

trait Reference: kafka_protocol::protocol::Message + Decodable + Encodable + Debug + Default {}

impl<T> Reference for T where
    T: kafka_protocol::protocol::Message + Decodable + Encodable + Debug + Default
{
}

/// The leaves of a `kafka-protocol` value, read from its pretty `Debug` output.
fn their_leaves(value: &dyn Debug) -> Leaves {
    let mut leaves = Leaves::new();
    // The path of each open bracket, with the next index if it opens a list.
    let mut open: Vec<(String, Option<usize>)> = vec![(String::new(), None)];
    for line in format!("{value:#?}").lines().skip(1) {
        let line = line.trim().trim_end_matches(',');
        if matches!(line, "}" | "]" | ")") {
            open.pop();
            continue;
        }
        let named = line.split_once(": ").filter(|(name, _)| !name.contains('"'));
        let (path, text) = match (open.last_mut().unwrap(), named) {
            ((parent, _), Some((name, text))) => (format!("{parent}.{name}"), text),
            ((parent, Some(index)), None) => {
                *index += 1;
                (format!("{parent}.{}", *index - 1), line)
            }
            ((parent, None), None) => (parent.clone(), line),
        };
        if text.ends_with(['{', '[', '(']) {
            open.push((path, (text == "[").then_some(0)));
        } else if !path.ends_with(".unknown_tagged_fields") {
            leaves.insert(path, text.to_owned());
        }
    }
    leaves
}

fn assert_same_fields<Ours: Sample>(ours: &Ours, theirs: &dyn Debug, context: &str) {
    let name = std::any::type_name::<Ours>();
    let (mut ours, mut theirs) = (ours.leaves(), their_leaves(theirs));
    ours.retain(|path, _| !ONLY_OURS.iter().any(|field| path.contains(field)));
    // Klamm's own tags, from 10000 on. That they come back unchanged shows in the bytes.
    theirs.retain(|path, _| !path.contains(".unknown_tagged_fields.1000"));
    theirs.retain(|path, _| !ONLY_THEIRS.iter().any(|field| path.ends_with(field)));
    assert_eq!(ours, theirs, "{name}, {context}");
}

fn shared_versions<Ours: Message, Theirs: Reference>() -> impl Iterator<Item = i16> {
    let versions =
        Ours::VERSIONS.min.max(Theirs::VERSIONS.min)..=Ours::VERSIONS.max.min(Theirs::VERSIONS.max);
    assert!(!versions.is_empty());
    versions
}

/// They read our bytes, we read theirs, and both the bytes and every field are the same.
fn compare<Ours: Message + Sample, Theirs: Reference>() {
    assert_same_fields(&Ours::default(), &Theirs::default(), "defaults");
    let compare_one = |mut choices| {
        let sample = Ours::sample(&mut choices);
        for version in shared_versions::<Ours, Theirs>() {
            let context = format!("version {version}");
            let our_bytes = sample.to_bytes(version).unwrap();
            let theirs = Theirs::decode(&mut our_bytes.clone(), version).expect(&context);
            let mut their_bytes = BytesMut::new();
            theirs.encode(&mut their_bytes, version).expect(&context);
            let mut their_bytes = their_bytes.freeze();
            assert_eq!(our_bytes, their_bytes, "{context}");
            let ours = Ours::decode(&mut their_bytes, version).expect(&context);
            assert!(their_bytes.is_empty(), "{context}");
            assert_same_fields(&ours, &theirs, &context);
        }
    };
    compare_one(Choices::full());
    check(24, Choices::any(), compare_one);
}

/// Both sides choose the same header version, and so agree on where the body starts.
fn compare_frames<Ours: Request, Theirs: Reference + kafka_protocol::protocol::Request>() {
    use kafka_protocol::messages::{RequestHeader, ResponseHeader};

    assert_eq!(Ours::KEY.0, Theirs::KEY);
    let payload = |frame: crate::Frame| -> Bytes { frame.into_bytes().slice(SIZE_PREFIX..) };
    for version in shared_versions::<Ours, Theirs>() {
        let request = Ours::default();
        let mut bytes = payload(frame::encode_request(&request, version, 7, Some("me")).unwrap());
        let header = RequestHeader::decode(&mut bytes, Theirs::header_version(version)).unwrap();
        assert_eq!((header.request_api_key, header.request_api_version), (Theirs::KEY, version));
        assert_eq!((header.correlation_id, header.client_id.as_deref()), (7, Some("me")));
        assert_eq!(bytes, request.to_bytes(version).unwrap());

        let response = Ours::Response::default();
        let mut bytes = payload(frame::encode_response::<Ours>(&response, version, 7).unwrap());
        let header_version = Theirs::Response::header_version(version);
        assert_eq!(ResponseHeader::decode(&mut bytes, header_version).unwrap().correlation_id, 7);
        assert_eq!(bytes, response.to_bytes(version).unwrap());
    }
}

macro_rules! tests {
    ($($module:ident: $request:ident, $response:ident;)*) => {$(
        #[test]
        fn $module() {
            use kafka_protocol::messages as theirs;

            use crate::messages::$module as ours;

            compare::<ours::$request, theirs::$request>();
            compare::<ours::$response, theirs::$response>();
            compare_frames::<ours::$request, theirs::$request>();
        }
    )*};
}
with_kafka_apis!(tests);

#[test]
fn consumer_protocol() {
    use kafka_protocol::messages as theirs;

    use crate::messages::consumer_protocol as ours;

    compare::<ours::ConsumerProtocolSubscription, theirs::ConsumerProtocolSubscription>();
    compare::<ours::ConsumerProtocolAssignment, theirs::ConsumerProtocolAssignment>();
}

#[test]
fn error_codes_are_retriable_where_theirs_are() {
    use kafka_protocol::ResponseError;

    let mut compared = 0;
    for code in (-1..200).map(ErrorCode) {
        match ResponseError::try_from_code(code.0) {
            None => assert!(code.is_ok()),
            Some(ResponseError::Unknown(_)) => {}
            Some(theirs) => {
                let name = format!("{theirs:?}").to_uppercase();
                assert_eq!(code.to_string().replace('_', ""), name);
                // Kafka 4.3 retries this one, which their table does not have yet.
                let retriable = theirs.is_retriable() || code == ErrorCode::CONCURRENT_TRANSACTIONS;
                assert_eq!(code.is_retriable(), retriable, "{code}");
                compared += 1;
            }
        }
    }
    assert!(compared > 120);
}
