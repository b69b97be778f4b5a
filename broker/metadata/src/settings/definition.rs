//! What the catalogue knows about one setting.

use super::value::{Kind, Value};

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub name: &'static str,
    pub(super) kind: Kind,
    pub(super) default: Option<&'static str>,
    pub(super) documentation: &'static str,
    /// Why the setting does nothing here, in words that follow "has no effect:".
    pub(super) inert: Option<&'static str>,
    pub(super) guard: Option<Guard>,
    pub(super) dynamic: bool,
    /// It is also honoured as `listener.name.NAME.SETTING`.
    pub(super) per_listener: bool,
    /// The broker settings that supply the value while this one is unset, the strongest first.
    pub(super) synonyms: &'static [Synonym],
}

/// Looks at a value of the right type for what the type cannot say.
pub(super) type Guard = fn(&Value) -> Option<Objection>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Objection {
    /// Not what Kafka takes; says what is expected.
    Invalid(&'static str),
    /// Asks for a guarantee that Klamm does not give; says why not.
    Refused(&'static str),
}

/// A broker setting that is the default of a topic setting.
#[derive(Clone, Copy, Debug)]
pub(super) struct Synonym {
    pub(super) name: &'static str,
    /// Its type, where that is not the topic setting's.
    pub(super) kind: Option<Kind>,
    pub(super) unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Same,
    Minutes,
    /// With the default, which Kafka states in hours wherever it has this unit.
    Hours(&'static str),
}

impl Unit {
    /// A value in this unit, in the topic setting's. A negative time means "no limit".
    pub(super) fn convert(self, value: Value<'_>) -> Value<'_> {
        let factor = match self {
            Self::Same => return value,
            Self::Minutes => 60_000,
            Self::Hours(_) => 3_600_000,
        };
        match value {
            Value::Integer(count) => Value::Integer(count.saturating_mul(factor).max(-1)),
            other => other,
        }
    }
}

pub(super) const fn synonym(name: &'static str) -> Synonym {
    Synonym { name, kind: None, unit: Unit::Same }
}

impl Synonym {
    pub(super) const fn counting(self, unit: Unit, kind: Kind) -> Self {
        Self { kind: Some(kind), unit, ..self }
    }
}

pub(super) const fn setting(
    name: &'static str,
    kind: Kind,
    default: &'static str,
    documentation: &'static str,
) -> Setting {
    Setting { default: Some(default), ..optional(name, kind, documentation) }
}

pub(super) const fn optional(
    name: &'static str,
    kind: Kind,
    documentation: &'static str,
) -> Setting {
    Setting {
        name,
        kind,
        default: None,
        documentation,
        inert: None,
        guard: None,
        dynamic: false,
        per_listener: false,
        synonyms: &[],
    }
}

impl Setting {
    pub(super) const fn inert(self, reason: &'static str) -> Self {
        Self { inert: Some(reason), ..self }
    }

    pub(super) const fn dynamic(self) -> Self {
        Self { dynamic: true, ..self }
    }

    pub(super) const fn per_listener(self) -> Self {
        Self { per_listener: true, ..self }
    }

    pub(super) const fn guard(self, guard: Guard) -> Self {
        Self { guard: Some(guard), ..self }
    }

    pub(super) const fn synonyms(self, synonyms: &'static [Synonym]) -> Self {
        Self { synonyms, ..self }
    }
}

/// Declares each setting as a constant, and `ALL` as the list of them.
macro_rules! settings {
    ($($constant:ident = $setting:expr;)*) => {
        $(pub const $constant: Setting = $setting;)*
        pub const ALL: &[Setting] = &[$($constant),*];
    };
}
pub(super) use settings;
