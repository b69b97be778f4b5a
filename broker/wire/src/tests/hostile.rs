//! Every message on arbitrary, damaged and cut bytes: no panic, and bounded memory.

use bytes::Bytes;
use proptest::prelude::*;
use proptest::sample::Index;

use super::sample::{Choices, Sample};
use super::{check, peak_memory, test_every_message};
use crate::Message;

/// Inputs this small are far below the budget, so this tests the bound by the remaining bytes.
const MAX_MEMORY_PER_BYTE: usize = 512;

/// Bytes that make nulls, empty lengths and huge lengths likely.
fn awkward_byte() -> impl Strategy<Value = u8> {
    any::<[u8; 2]>().prop_map(|[kind, any]| [0, 0, 1, 2, 0x7f, 0x80, 0xff, any][kind as usize % 8])
}

fn decode_safely<M: Message>(bytes: Bytes, version: i16) {
    let mut decoded = None;
    let memory = peak_memory(|| decoded = M::decode(&mut bytes.clone(), version).ok());
    assert!(memory <= MAX_MEMORY_PER_BYTE * (bytes.len() + 1), "{memory} for {bytes:?}");
    if let Some(message) = decoded {
        message.to_bytes(version).expect("what was read can be written");
    }
}

fn test<M: Message + Sample>() {
    for version in M::VERSIONS.iter() {
        let whole = M::sample(&mut Choices::full()).to_bytes(version).unwrap();
        for length in 0..whole.len() {
            let cut = M::decode(&mut whole.slice(..length), version);
            assert!(cut.is_err(), "version {version}, cut to {length} bytes");
        }
    }
    check(64, prop::collection::vec(awkward_byte(), 0..64), |bytes| {
        for version in M::VERSIONS.iter() {
            decode_safely::<M>(bytes.clone().into(), version);
        }
    });
    let damage = prop::collection::vec((any::<Index>(), awkward_byte()), 1..8);
    check(32, (Choices::any(), damage), |(mut choices, damage)| {
        let sample = M::sample(&mut choices);
        for version in M::VERSIONS.iter() {
            let mut bytes = sample.to_bytes(version).unwrap().to_vec();
            for (position, byte) in damage.iter().take(bytes.len()) {
                *position.get_mut(&mut bytes) = *byte;
                decode_safely::<M>(bytes.clone().into(), version);
            }
        }
    });
}

test_every_message!();
