//! The variables of Kafka's container image.

use super::address::Address;

const PREFIX: &str = "KAFKA_";

/// What configures the JVM and its logging in Kafka's image and scripts, by the start of its name.
const JAVA_VARIABLES: [&str; 9] = [
    "KAFKA_DEBUG",
    "KAFKA_GC_LOG_OPTS",
    "KAFKA_HEAP_OPTS",
    "KAFKA_JMX_",
    "KAFKA_JVM_",
    "KAFKA_LOG4J_",
    "KAFKA_OPTS",
    "KAFKA_TOOLS_LOG4J_",
    "KAFKA_VERSION",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    /// The name of a setting, though perhaps of none that exists.
    Setting(String),
    Java,
    Unrelated,
}

pub(super) fn meaning(variable: &str) -> Meaning {
    if variable == "CLUSTER_ID" {
        return Meaning::Setting("cluster.id".to_owned());
    }
    if JAVA_VARIABLES.iter().any(|java| variable.starts_with(java)) {
        return Meaning::Java;
    }
    match variable.strip_prefix(PREFIX) {
        Some(name) => Meaning::Setting(
            name.to_lowercase().replace('_', ".").replace("...", "-").replace("..", "_"),
        ),
        None => Meaning::Unrelated,
    }
}

pub(super) fn variable_for(setting: &str) -> String {
    let name = setting.replace('_', "__").replace('-', "___").replace('.', "_");
    format!("{PREFIX}{}", name.to_uppercase())
}

/// The advertised listeners on every address, which is where the image listens unless told.
/// `None` if they are malformed, so that the error names the setting that was written.
pub(super) fn listeners_for(advertised: &str) -> Option<String> {
    let listeners = advertised.split(',').map(|item| {
        let (name, address) = item.trim().split_once("://")?;
        Some(format!("{name}://:{}", Address::parse(address).ok()?.port))
    });
    Some(listeners.collect::<Option<Vec<_>>>()?.join(","))
}
