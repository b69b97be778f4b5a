//! Every message against itself, which also covers the versions that `kafka-protocol` lacks.

use super::sample::{Choices, Sample};
use super::{check, test_every_message};
use crate::Message;

fn test<M: Message + Sample>() {
    every_field_survives_some_version::<M>();
    check(24, Choices::any(), |mut choices| {
        let sample = M::sample(&mut choices);
        for version in M::VERSIONS.iter() {
            let bytes = sample.to_bytes(version).unwrap();
            let mut rest = bytes.clone();
            let decoded = M::decode(&mut rest, version).unwrap();
            assert!(rest.is_empty(), "version {version}");
            assert_eq!(decoded.to_bytes(version).unwrap(), bytes, "version {version}");
        }
    });
}

fn every_field_survives_some_version<M: Message + Sample>() {
    let sample = M::sample(&mut Choices::full());
    let mut lost = sample.leaves();
    assert!(lost.values().all(|leaf| !["None", "[]", "\"\"", "0", "false"].contains(&&**leaf)));
    for version in M::VERSIONS.iter() {
        let kept = M::decode(&mut sample.to_bytes(version).unwrap(), version).unwrap().leaves();
        lost.retain(|path, leaf| kept.get(path) != Some(leaf));
    }
    assert!(lost.is_empty(), "{lost:?}");
}

test_every_message!();
