//! Values with every field filled in, and a flat view of them that does not depend on the codec.

use std::collections::BTreeMap;
use std::fmt::Debug;

use bytes::Bytes;
use proptest::prelude::*;

use crate::{ApiKey, BrokerEpoch, DirectoryId, ErrorCode, LeaderEpoch, NodeId, ProducerId, Serial};
use crate::{TopicId, Uuid};

/// The source of a sample's choices. It shrinks towards zeros, which give an empty sample.
#[derive(Clone, Debug)]
pub struct Choices {
    bytes: Vec<u8>,
    used: usize,
}

impl Choices {
    pub fn any() -> impl Strategy<Value = Self> {
        prop::collection::vec(any::<u8>(), 127).prop_map(|bytes| Self { bytes, used: 0 })
    }

    /// Choices with which nothing is null, empty, false or zero.
    pub fn full() -> Self {
        Self { bytes: (1..=121).step_by(4).collect(), used: 0 }
    }

    fn next(&mut self) -> u8 {
        self.used += 1;
        self.bytes[self.used % self.bytes.len()]
    }

    /// A length that now and then needs two bytes as a varint.
    fn length(&mut self) -> usize {
        match self.next() {
            length @ 240.. => length.into(),
            length => (length % 8).into(),
        }
    }
}

/// Each leaf of a value by its path, such as `.topics.0.name`, in `kafka-protocol`'s notation.
pub type Leaves = BTreeMap<String, String>;

pub trait Sample: Debug + PartialEq {
    fn sample(choices: &mut Choices) -> Self;

    fn flatten(&self, path: String, leaves: &mut Leaves) {
        leaves.insert(path, format!("{self:?}"));
    }

    fn leaves(&self) -> Leaves {
        let mut leaves = Leaves::new();
        self.flatten(String::new(), &mut leaves);
        leaves
    }
}

/// Implements [`Sample`] for the structs of a `messages!` declaration, whatever their versions.
macro_rules! implement {
    ($(
        $(#[$attribute:meta])*
        pub struct $name:ident $([$($message:tt)*])? {
            $($(#[$doc:meta])* $field:ident: $type:ty $([$($rule:tt)*])? $(= $default:expr)?,)*
        }
    )*) => {$(
        #[allow(unused_variables, reason = "a message may have no fields")]
        impl crate::tests::sample::Sample for $name {
            fn sample(choices: &mut crate::tests::sample::Choices) -> Self {
                Self { $($field: crate::tests::sample::Sample::sample(choices),)* }
            }

            fn flatten(&self, path: String, leaves: &mut crate::tests::sample::Leaves) {
                $(self.$field.flatten([&path, stringify!($field)].join("."), leaves);)*
            }
        }
    )*};
}
pub(crate) use implement;

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Sample for $number {
            fn sample(choices: &mut Choices) -> Self {
                Self::from_be_bytes(std::array::from_fn(|_| choices.next()))
            }
        }
    )*};
}
numbers!(i8, i16, i32, i64, u16);

macro_rules! newtypes {
    ($($name:ty),*) => {$(
        impl Sample for $name {
            fn sample(choices: &mut Choices) -> Self {
                Self(Sample::sample(choices))
            }

            fn flatten(&self, path: String, leaves: &mut Leaves) {
                self.0.flatten(path, leaves);
            }
        }
    )*};
}
newtypes!(
    ApiKey,
    BrokerEpoch,
    DirectoryId,
    ErrorCode,
    LeaderEpoch,
    NodeId,
    ProducerId,
    Serial,
    TopicId
);

impl Sample for f64 {
    fn sample(choices: &mut Choices) -> Self {
        f64::from(i32::sample(choices)) / 8.0
    }
}

impl Sample for bool {
    fn sample(choices: &mut Choices) -> Self {
        choices.next() % 2 == 1
    }
}

impl Sample for Uuid {
    fn sample(choices: &mut Choices) -> Self {
        Self(std::array::from_fn(|_| choices.next()))
    }

    fn flatten(&self, path: String, leaves: &mut Leaves) {
        let mut text = format!("{:032x}", u128::from_be_bytes(self.0));
        for position in [8, 13, 18, 23] {
            text.insert(position, '-');
        }
        leaves.insert(path, text);
    }
}

impl Sample for String {
    fn sample(choices: &mut Choices) -> Self {
        (0..choices.length()).map(|_| char::from(choices.next())).collect()
    }
}

impl Sample for Bytes {
    fn sample(choices: &mut Choices) -> Self {
        (0..choices.length()).map(|_| choices.next()).collect()
    }
}

impl<T: Sample> Sample for Option<T> {
    fn sample(choices: &mut Choices) -> Self {
        (!choices.next().is_multiple_of(4)).then(|| T::sample(choices))
    }

    fn flatten(&self, path: String, leaves: &mut Leaves) {
        match self {
            Some(value) => value.flatten(path, leaves),
            None => _ = leaves.insert(path, "None".into()),
        }
    }
}

impl<T: Sample> Sample for Vec<T> {
    fn sample(choices: &mut Choices) -> Self {
        (0..choices.next() % 4).map(|_| T::sample(choices)).collect()
    }

    fn flatten(&self, path: String, leaves: &mut Leaves) {
        for (index, element) in self.iter().enumerate() {
            element.flatten(format!("{path}.{index}"), leaves);
        }
        if self.is_empty() {
            leaves.insert(path, "[]".into());
        }
    }
}
