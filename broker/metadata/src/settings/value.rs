//! The types of settings, and their values as Kafka parses them.

use std::collections::BTreeSet;
use std::fmt;

/// A setting's type, numbered as in `DescribeConfigs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum ValueType {
    Unknown = 0,
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
    Password = 9,
}

/// The values that a setting takes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Boolean,
    Integer(Bounds),
    /// A number from 0 to 1.
    Ratio,
    Text,
    /// Text that is never shown.
    Password,
    OneOf(&'static [&'static str]),
    List,
    SomeOf(&'static [&'static str]),
    /// A setting that nothing reads, so that any text will do.
    Unchecked,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    width: ValueType,
    min: i64,
    max: i64,
    takes_zero: bool,
}

pub(super) const fn short(min: i16) -> Kind {
    integer(ValueType::Short, min as i64, i16::MAX as i64)
}

pub(super) const fn int(min: i32) -> Kind {
    int_between(min, i32::MAX)
}

pub(super) const fn int_between(min: i32, max: i32) -> Kind {
    integer(ValueType::Int, min as i64, max as i64)
}

pub(super) const fn long(min: i64) -> Kind {
    integer(ValueType::Long, min, i64::MAX)
}

const fn integer(width: ValueType, min: i64, max: i64) -> Kind {
    Kind::Integer(Bounds { width, min, max, takes_zero: true })
}

impl Kind {
    pub(super) const fn except_zero(self) -> Self {
        match self {
            Self::Integer(bounds) => Self::Integer(Bounds { takes_zero: false, ..bounds }),
            other => other,
        }
    }

    pub(super) fn value_type(self) -> ValueType {
        match self {
            Self::Boolean => ValueType::Boolean,
            Self::Integer(bounds) => bounds.width,
            Self::Ratio => ValueType::Double,
            Self::Text | Self::OneOf(_) => ValueType::String,
            Self::List | Self::SomeOf(_) => ValueType::List,
            Self::Password => ValueType::Password,
            Self::Unchecked => ValueType::Unknown,
        }
    }

    pub(super) fn parse(self, text: &str) -> Option<Value<'_>> {
        let text = trim(text);
        match self {
            Self::Boolean if text.eq_ignore_ascii_case("true") => Some(Value::Boolean(true)),
            Self::Boolean => text.eq_ignore_ascii_case("false").then_some(Value::Boolean(false)),
            Self::Integer(Bounds { min, max, takes_zero, .. }) => {
                let number = text.parse().ok()?;
                ((min..=max).contains(&number) && (takes_zero || number != 0))
                    .then_some(Value::Integer(number))
            }
            Self::Ratio => text.parse().ok().filter(|n| (0.0..=1.0).contains(n)).map(Value::Ratio),
            Self::Text | Self::Password | Self::Unchecked => Some(Value::Text(text)),
            Self::OneOf(choices) => choices.contains(&text).then_some(Value::Text(text)),
            Self::List => {
                Some(split_list(text)).filter(|list| !list.contains(&"")).map(Value::List)
            }
            Self::SomeOf(choices) => Some(split_list(text))
                .filter(|list| list.iter().all(|item| choices.contains(item)))
                .map(Value::List),
        }
    }

    /// What [`Self::parse`] takes, in words that follow "expected".
    pub(super) fn expectation(self) -> String {
        match self {
            Self::Boolean => "true or false".into(),
            Self::Integer(Bounds { min, max, takes_zero, .. }) => {
                let range = match (min, max) {
                    (i64::MIN, i64::MAX) => "of at most 64 bits".into(),
                    (_, i64::MAX) => format!("of at least {min}, within 64 bits"),
                    _ => format!("from {min} to {max}"),
                };
                format!("a whole number {range}{}", if takes_zero { "" } else { ", other than 0" })
            }
            Self::Ratio => "a number from 0 to 1".into(),
            Self::Text | Self::Password | Self::Unchecked => "text".into(),
            Self::OneOf(choices) => format!("one of {}", choices.join(", ")),
            Self::List => "a comma-separated list with no empty item".into(),
            Self::SomeOf(choices) => format!("a comma-separated list of {}", choices.join(" and ")),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value<'a> {
    Boolean(bool),
    Integer(i64),
    Ratio(f64),
    Text(&'a str),
    List(Vec<&'a str>),
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            // `Debug` keeps the `.0` that Java prints.
            Self::Ratio(value) => write!(f, "{value:?}"),
            Self::Text(value) => f.write_str(value),
            Self::List(items) => f.write_str(&items.join(",")),
        }
    }
}

/// Java's `String.trim`, which also drops control characters.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

/// The distinct items of a comma-separated list, in order.
pub(super) fn split_list(text: &str) -> Vec<&str> {
    if trim(text).is_empty() {
        return Vec::new();
    }
    let mut seen = BTreeSet::new();
    text.split(',').map(trim).filter(|item| seen.insert(*item)).collect()
}
