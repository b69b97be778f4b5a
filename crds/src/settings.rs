//! The `config` maps: Kafka settings whose values need no quotes.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Quantity;

/// The topic settings that belong to whoever is moving replicas.
pub const THROTTLE_SETTINGS: [&str; 2] =
    ["follower.replication.throttled.replicas", "leader.replication.throttled.replicas"];

/// The broker setting that limits the filling of an empty disk.
pub const REFILL_THROTTLE: &str = "replica.refill.throttled.rate";

const SET_BY_OPERATOR: &str = "the operator sets it";
const FOR_SECURITY: &str = "security settings are reserved for the operator";
const IS_SECRET: &str = "it is a secret, and spec.config is kept in a ConfigMap";
const FOR_MOVES: &str = "it belongs to replica moves";
const FOLLOWS_FACTOR: &str = "use spec.topicDefaults.replicationFactor";
const FOLLOWS_MIN_ISR: &str = "use spec.topicDefaults.minInSyncReplicas";

/// The one reserved setting that is written as a boolean, which int-or-string does not cover.
const FORMATION: &str = "cluster.formation.enable";

/// Each broker setting that users may not set, and why. Adding one later would refuse resources
/// that were valid, so those of features that Klamm does not have yet are here too.
const RESERVED_FOR_BROKERS: &[(&str, &str)] = &[
    ("advertised.listeners", SET_BY_OPERATOR),
    ("allow.everyone.if.no.acl.found", FOR_SECURITY),
    ("authorizer.class.name", "use spec.authorization"),
    ("broker.id", SET_BY_OPERATOR),
    ("broker.rack", "use spec.rack"),
    (FORMATION, SET_BY_OPERATOR),
    ("cluster.id", SET_BY_OPERATOR),
    ("controller.listener.names", SET_BY_OPERATOR),
    ("controller.quorum.bootstrap.servers", SET_BY_OPERATOR),
    ("controller.quorum.voters", SET_BY_OPERATOR),
    ("default.replication.factor", FOLLOWS_FACTOR),
    ("delegation.token.secret.key", IS_SECRET),
    ("follower.replication.throttled.rate", FOR_MOVES),
    ("inter.broker.listener.name", SET_BY_OPERATOR),
    ("leader.replication.throttled.rate", FOR_MOVES),
    ("listener.security.protocol.map", SET_BY_OPERATOR),
    ("listeners", "use spec.listeners"),
    ("log.dir", "use spec.storage"),
    ("log.dirs", "use spec.storage"),
    ("metadata.log.dir", "use spec.storage"),
    ("metrics.listener", SET_BY_OPERATOR),
    ("min.insync.replicas", FOLLOWS_MIN_ISR),
    ("node.id", SET_BY_OPERATOR),
    ("offsets.topic.replication.factor", FOLLOWS_FACTOR),
    ("principal.builder.class", FOR_SECURITY),
    ("process.roles", SET_BY_OPERATOR),
    (REFILL_THROTTLE, "use spec.rebalance.throttle"),
    ("sasl.enabled.mechanisms", FOR_SECURITY),
    ("sasl.jaas.config", IS_SECRET),
    ("sasl.mechanism.controller.protocol", FOR_SECURITY),
    ("sasl.mechanism.inter.broker.protocol", FOR_SECURITY),
    ("security.inter.broker.protocol", SET_BY_OPERATOR),
    ("share.coordinator.state.topic.min.isr", FOLLOWS_MIN_ISR),
    ("share.coordinator.state.topic.replication.factor", FOLLOWS_FACTOR),
    ("ssl.client.auth", FOR_SECURITY),
    ("ssl.endpoint.identification.algorithm", FOR_SECURITY),
    ("ssl.key.location", FOR_SECURITY),
    ("ssl.key.password", FOR_SECURITY),
    ("ssl.keystore.certificate.chain", FOR_SECURITY),
    ("ssl.keystore.key", FOR_SECURITY),
    ("ssl.keystore.location", FOR_SECURITY),
    ("ssl.keystore.password", FOR_SECURITY),
    ("ssl.keystore.type", FOR_SECURITY),
    ("ssl.principal.mapping.rules", FOR_SECURITY),
    ("ssl.truststore.certificates", FOR_SECURITY),
    ("ssl.truststore.location", FOR_SECURITY),
    ("ssl.truststore.password", FOR_SECURITY),
    ("ssl.truststore.type", FOR_SECURITY),
    ("super.users", FOR_SECURITY),
    ("transaction.state.log.min.isr", FOLLOWS_MIN_ISR),
    ("transaction.state.log.replication.factor", FOLLOWS_FACTOR),
];

/// The settings that one listener may have of its own, by the end of their names.
const FREE_FOR_LISTENERS: [&str; 4] = [
    ".max.connections",
    ".max.connection.creation.rate",
    ".ssl.cipher.suites",
    ".ssl.enabled.protocols",
];

/// Above this, a number with a point or an exponent stands for more than one whole number.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

const RESERVED_FOR_TOPICS: &[(&str, &str)] = &[
    (THROTTLE_SETTINGS[0], FOR_MOVES),
    (THROTTLE_SETTINGS[1], FOR_MOVES),
    ("min.insync.replicas", "use spec.minInSyncReplicas"),
];

/// Kafka settings by name. The schema cannot type the values, so any JSON may arrive here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(pub BTreeMap<String, Value>);

/// An entry of a `config` map that cannot be a Kafka setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.config[{name:?}] {fault}")]
pub struct BadSetting {
    pub name: String,
    pub fault: &'static str,
}

impl Settings {
    /// The settings as Kafka spells them: `86400000` and `"86400000"` come out the same, and a
    /// list is joined with commas. A number of bytes may be a quantity, such as `50Mi`.
    pub fn to_text(&self) -> Result<BTreeMap<String, String>, BadSetting> {
        let entry = |(name, value): (&String, &Value)| {
            let bad = |fault| BadSetting { name: name.clone(), fault };
            let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
            if name.is_empty() || name.len() > 255 || !name.chars().all(allowed) {
                return Err(bad("is not the name of a setting"));
            }
            if value.is_f64() && value.as_f64().is_some_and(|it| it.abs() >= EXACT_FLOATS) {
                return Err(bad("is too large to be exact; put it in quotes"));
            }
            let text = match value {
                Value::Array(items) => {
                    items.iter().map(scalar).collect::<Option<Vec<_>>>().map(|all| all.join(","))
                }
                other => scalar(other),
            };
            let text = text.ok_or_else(|| bad("must be a string, number, boolean or list"))?;
            Ok((name.clone(), as_bytes(name, &text).map_err(bad)?.unwrap_or(text)))
        };
        self.0.iter().map(entry).collect()
    }

    /// The same for a cluster. It also refuses the families of names that the schema cannot list.
    pub fn for_brokers(&self) -> Result<BTreeMap<String, String>, BadSetting> {
        for name in self.0.keys() {
            let lower = name.to_ascii_lowercase();
            let ends_in = |ends: &[&str]| ends.iter().any(|end| lower.ends_with(end));
            let fault = if ends_in(&[
                ".password",
                ".secret",
                ".secret.key",
                ".keystore.key",
                ".jaas.config",
            ]) {
                "is a secret, and spec.config is kept in a ConfigMap"
            } else if lower.starts_with("listener.name.") && !ends_in(&FREE_FOR_LISTENERS) {
                "is reserved for the operator; use spec.listeners"
            } else {
                continue;
            };
            return Err(BadSetting { name: name.clone(), fault });
        }
        self.to_text()
    }
}

/// `None` unless the setting counts bytes, and its value is a number with a unit.
fn as_bytes(name: &str, text: &str) -> Result<Option<String>, &'static str> {
    let text = text.trim();
    let counts_bytes = name.split('.').any(|word| word == "bytes");
    if !counts_bytes
        || !text.starts_with(|c: char| c.is_ascii_digit())
        || text.parse::<u64>().is_ok()
    {
        return Ok(None);
    }
    let amount = Quantity::from(text).thousandths().filter(|it| it % 1000 == 0);
    match amount.filter(|_| !text.ends_with('m')) {
        Some(thousandths) => Ok(Some((thousandths / 1000).to_string())),
        None => Err("is not a whole number of bytes; write it as 52428800, 50Mi or 50M"),
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        // Rust prints 8.64e7 as 86400000, which an integer setting accepts.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

pub(crate) fn broker_schema(_: &mut SchemaGenerator) -> Schema {
    schema(RESERVED_FOR_BROKERS)
}

pub(crate) fn topic_schema(_: &mut SchemaGenerator) -> Schema {
    schema(RESERVED_FOR_TOPICS)
}

pub(crate) fn group_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": 256,
        "x-kubernetes-preserve-unknown-fields": true,
    })
}

/// CEL cannot see into an untyped map, so each reserved name is a property that is never valid.
fn schema(reserved: &[(&str, &str)]) -> Schema {
    let property = |&(name, advice): &(&str, &str)| {
        let mut property = json!({
            "description": format!("Not allowed here: {advice}."),
            "x-kubernetes-validations": [{
                "rule": "false",
                "reason": "FieldValueForbidden",
                "message": format!("{name} cannot be set in spec.config: {advice}"),
            }],
        });
        if name == FORMATION {
            property["type"] = "boolean".into();
        } else {
            property["x-kubernetes-int-or-string"] = true.into();
        }
        (name.to_owned(), property)
    };
    json_schema!({
        "type": "object",
        "maxProperties": 256,
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": reserved.iter().map(property).collect::<Map<_, _>>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(name: &str, value: Value) -> Result<String, String> {
        let settings = Settings::from_iter([(name, value)]);
        settings.to_text().map(|all| all[name].clone()).map_err(|error| error.to_string())
    }

    #[test]
    fn values_mean_the_same_with_or_without_quotes() {
        for (value, text) in [
            (json!(86_400_000), "86400000"),
            (json!("86400000"), "86400000"),
            (json!(8.64e7), "86400000"),
            (json!(i64::MAX), "9223372036854775807"),
            (json!(-1), "-1"),
            (json!(0.5), "0.5"),
            (json!(true), "true"),
            (json!(["compact", "delete"]), "compact,delete"),
        ] {
            assert_eq!(text_of("a.b", value).as_deref(), Ok(text));
        }
    }

    #[test]
    fn bytes_may_be_a_quantity_and_a_doubtful_unit_is_named() {
        for (value, text) in [
            (json!("50Mi"), "52428800"),
            (json!("50M"), "50000000"),
            (json!("1.5Ki"), "1536"),
            (json!(50_000_000), "50000000"),
            (json!(-1), "-1"),
        ] {
            assert_eq!(text_of("retention.bytes", value).as_deref(), Ok(text));
        }
        for value in
            [json!("50m"), json!("5000m"), json!("50MB"), json!("50K"), json!(0.5), json!(1e19)]
        {
            let error = text_of("retention.bytes", value).unwrap_err();
            assert!(error.starts_with(r#"spec.config["retention.bytes"] is "#), "{error}");
        }
        assert_eq!(text_of("retention.ms", json!("5M")).as_deref(), Ok("5M"), "brokers refuse it");
    }

    #[test]
    fn a_cluster_takes_no_secret_and_no_listeners_security() {
        let fault = |name| Settings::from_iter([(name, "hunter2")]).for_brokers().err();
        for (name, words) in [
            ("listener.name.a.plain.sasl.jaas.config", "is a secret"),
            ("listener.name.a.ssl.keystore.key", "is a secret"),
            ("Some.Password", "is a secret"),
            ("listener.name.replication.ssl.client.auth", "reserved"),
            ("Listener.Name.A.ssl.principal.mapping.rules", "reserved"),
        ] {
            let error = fault(name).unwrap().to_string();
            assert!(error.contains(name) && error.contains(words) && !error.contains("hunter2"));
        }
        assert_eq!(fault("listener.name.a.max.connections"), None);
        assert_eq!(fault("ssl.enabled.protocols"), None);
    }

    #[test]
    fn what_cannot_be_a_setting_is_named() {
        for value in [json!(null), json!({"ms": 1}), json!([[1]])] {
            let error = text_of("retention", value).unwrap_err();
            assert_eq!(
                error,
                r#"spec.config["retention"] must be a string, number, boolean or list"#
            );
        }
        for name in ["", "listeners ", "a=b", "a\nnode.id"] {
            assert!(text_of(name, json!(1)).unwrap_err().ends_with("is not the name of a setting"));
        }
    }
}
