//! Kubernetes quantities, such as `10Gi` or `500m`.

use std::{borrow::Cow, fmt};

use k8s_openapi::apimachinery::pkg::api::resource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const PATTERN: &str = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[mkMGTPE]|[eE][+-]?[0-9]{1,2})?$";

/// A quantity as the user wrote it. Unlike Kubernetes' own type, its schema checks the syntax.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Value")]
pub struct Quantity(pub String);

impl Quantity {
    /// The amount in thousandths of a unit, rounded up as Kubernetes does.
    /// `None` if the text is no quantity, or is too large.
    pub fn thousandths(&self) -> Option<u128> {
        let end = self.0.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(self.0.len());
        let (number, suffix) = self.0.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let (multiplier, exponent) = scale(suffix)?;
        let exponent = i64::from(exponent) + 3 - i64::try_from(fraction.len()).ok()?;
        let power = 10u128.checked_pow(u32::try_from(exponent.abs()).ok()?)?;
        let amount = digits.checked_mul(multiplier)?;
        if exponent < 0 { Some(amount.div_ceil(power)) } else { amount.checked_mul(power) }
    }
}

/// What a suffix stands for: a binary multiplier and a power of ten.
fn scale(suffix: &str) -> Option<(u128, i32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip((10..).step_by(10));
    let decimal = ["m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip((-3..).step_by(3));
    let binary = binary.map(|(name, bits)| (name, (1u128 << bits, 0)));
    let decimal = decimal.map(|(name, exponent)| (name, (1, exponent)));
    match binary.chain(decimal).find(|(name, _)| *name == suffix) {
        Some((_, scale)) => Some(scale),
        None => Some((1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

/// What is neither text nor a number is kept as JSON, for Kubernetes to refuse by name.
impl From<Value> for Quantity {
    fn from(value: Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

impl From<resource::Quantity> for Quantity {
    fn from(quantity: resource::Quantity) -> Self {
        Self(quantity.0)
    }
}

impl From<Quantity> for resource::Quantity {
    fn from(quantity: Quantity) -> Self {
        Self(quantity.0)
    }
}

impl From<&str> for Quantity {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "maxLength": 32,
            "minimum": 0,
            "pattern": PATTERN,
        })
    }
}

/// Int-or-string would refuse `cpu: 0.5`, and CEL cannot read a field without a type. So the
/// resources that need either are properties of their own.
pub(crate) fn resources_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut bytes = |name: &str| {
        let mut schema = Quantity::json_schema(generator).to_value();
        schema["description"] = "Bytes, such as 512Mi or 500M.".into();
        schema["x-kubernetes-validations"] = json!([{
            "rule": "!quantity(string(self)).isLessThan(quantity('1Mi'))",
            "message": format!("{name} must be at least 1Mi; check its unit"),
        }]);
        schema
    };
    json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": {
            "cpu": {
                "description": "Cores, such as 2, 0.5 or 500m.",
                "x-kubernetes-preserve-unknown-fields": true,
                "maxLength": 32,
                "minimum": 0,
                "pattern": PATTERN,
            },
            "ephemeral-storage": bytes("ephemeral-storage"),
            "memory": bytes("memory"),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_gives_its_amount() {
        for (text, thousandths) in [
            ("1", Some(1000)),
            ("500m", Some(500)),
            (".5", Some(500)),
            ("0.0001", Some(1)),
            ("1Ki", Some(1_024_000)),
            ("1.5Gi", Some(1536 * 1024 * 1024 * 1000)),
            ("50M", Some(50_000_000_000)),
            ("1E", Some(10u128.pow(21))),
            ("1e3", Some(1_000_000)),
            ("1E-2", Some(10)),
            ("", None),
            ("Gi", None),
            ("1GB", None),
            ("1.2.3", None),
            ("-1", None),
            ("1e99", None),
            ("1e-2147483648", None),
        ] {
            assert_eq!(Quantity::from(text).thousandths(), thousandths, "{text}");
        }
    }

    #[test]
    fn a_plain_number_is_a_quantity() {
        assert_eq!(serde_json::from_str::<Quantity>("5000000000").unwrap().0, "5000000000");
        assert_eq!(serde_json::from_str::<Quantity>("0.5").unwrap().thousandths(), Some(500));
    }
}
