//! The brokers' `server.properties`.

use std::{collections::BTreeMap, fmt::Write};

use klamm_crds::{KafkaCluster, Listener};

use super::{
    identity::{Broker, Identity},
    listeners,
    names::{CONTROLLER_PORT, METRICS_PORT, Names},
    scaling::defaults,
};

pub const PROPERTIES_KEY: &str = "server.properties";
pub const CONFIG_MOUNT: &str = "/etc/klamm";
pub const DATA_MOUNT: &str = "/var/lib/klamm";

const RACK_AWARE_SELECTOR: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";

pub type Properties = BTreeMap<String, String>;

/// The settings that a broker reads as it starts.
pub fn behaviour(
    cluster: &KafkaCluster,
    identity: &Identity,
    listeners: &[Listener],
    config: &Properties,
) -> Properties {
    let mut properties = Properties::new();
    if !identity.zone_names().is_empty() {
        properties.insert("replica.selector.class".into(), RACK_AWARE_SELECTOR.into());
    }
    properties.extend(config.clone());
    properties.extend(listeners::settings(listeners, &cluster.spec.authorization));
    properties.extend(owned([
        ("process.roles", "broker,controller".into()),
        ("log.dirs", format!("{DATA_MOUNT}/data")),
        ("metrics.listener", format!(":{METRICS_PORT}")),
    ]));
    properties
}

/// The settings that tell a starting broker which cluster to join, and the topic defaults until
/// they are set in that cluster. They restart nothing.
pub fn membership(names: &Names, identity: &Identity) -> Properties {
    let voter = |it: Broker| format!("{}@{}:{CONTROLLER_PORT}", it.id, names.peer_host(&it.pod));
    let voters = identity.voters().map(voter).collect::<Vec<_>>().join(",");
    // The headless Service resolves to every broker, so this does not change with their number.
    let peers = format!("{}:{CONTROLLER_PORT}", names.brokers());
    let mut properties: Properties = owned([
        ("controller.quorum.bootstrap.servers", peers),
        ("cluster.formation.enable", identity.formed.is_none().to_string()),
    ])
    .collect();
    properties.extend((!voters.is_empty()).then(|| ("controller.quorum.voters".into(), voters)));
    properties.extend(identity.defaults.into_iter().flat_map(defaults::settings));
    properties.extend(identity.cluster_id().map(|id| ("cluster.id".into(), id.into())));
    properties
}

fn owned<const N: usize>(entries: [(&str, String); N]) -> impl Iterator<Item = (String, String)> {
    entries.into_iter().map(|(name, value)| (name.to_owned(), value))
}

/// Names need no escaping: `Settings::to_text` lets only plain ones through.
pub fn render(properties: &Properties) -> String {
    properties.iter().map(|(name, value)| format!("{name}={}\n", escape(value))).collect()
}

/// Escapes for Java's properties format, so that a value can never end or continue its line.
fn escape(value: &str) -> String {
    let mut escaped = String::new();
    for (position, character) in value.char_indices() {
        match character {
            '\\' => escaped.push_str("\\\\"),
            ' ' if position == 0 => escaped.push_str("\\ "),
            ' '..='~' => escaped.push(character),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    // Writing to a string cannot fail.
                    let _ = write!(escaped, "\\u{unit:04X}");
                }
            }
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_stays_a_value() {
        for (value, escaped) in [
            ("a=b:c #d", "a=b:c #d"),
            ("1\nnode.id=7", r"1\u000Anode.id=7"),
            ("1\r", r"1\u000D"),
            (r"ends in \", r"ends in \\"),
            ("  two", r"\  two"),
            ("é😀", r"\u00E9\uD83D\uDE00"),
        ] {
            assert_eq!(escape(value), escaped);
        }
    }
}
