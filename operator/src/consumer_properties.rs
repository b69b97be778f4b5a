//! The init container of a consumer's pod, which turns its variables into a properties file.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use klamm_crds::ZONE_ANNOTATION;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::cluster::properties::{Properties, render};

pub const BOOTSTRAP_SERVERS: &str = "KAFKA_BOOTSTRAP_SERVERS";
pub const GROUP_ID: &str = "KAFKA_GROUP_ID";
pub const INSTANCE_ID: &str = "KAFKA_GROUP_INSTANCE_ID";
pub const PROTOCOL: &str = "KAFKA_GROUP_PROTOCOL";
pub const RACK: &str = "KAFKA_CLIENT_RACK";
pub const SESSION_TIMEOUT: &str = "KAFKA_SESSION_TIMEOUT_MS";

/// The variables that the file repeats, with the names that Java and librdkafka share.
pub const PROPERTIES: [(&str, &str); 6] = [
    (BOOTSTRAP_SERVERS, "bootstrap.servers"),
    (GROUP_ID, "group.id"),
    (INSTANCE_ID, "group.instance.id"),
    (PROTOCOL, "group.protocol"),
    (RACK, "client.rack"),
    (SESSION_TIMEOUT, "session.timeout.ms"),
];

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Running StatefulSets spell out these flags, so they must stay.
#[derive(Clone, Debug, clap::Args)]
pub struct WriteProperties {
    /// The pod's annotations, as the downward API gives them
    #[arg(long, value_name = "FILE")]
    annotations: PathBuf,

    /// How long to wait for the zone to appear there, before going on without a rack
    #[arg(long)]
    wait_ms: u64,

    /// The file to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

impl WriteProperties {
    pub async fn run(&self) -> anyhow::Result<()> {
        let zone = if std::env::var_os(RACK).is_some() { None } else { self.zone().await };
        let text = render(&properties(|name| std::env::var(name).ok(), zone));
        std::fs::write(&self.output, text)
            .with_context(|| format!("cannot write {}", self.output.display()))
    }

    async fn zone(&self) -> Option<String> {
        let annotated = async {
            loop {
                let annotations = std::fs::read_to_string(&self.annotations).unwrap_or_default();
                if let Some(zone) = zone_in(&annotations) {
                    return zone.to_owned();
                }
                sleep(LOOK_EVERY).await;
            }
        };
        let zone = timeout(Duration::from_millis(self.wait_ms), annotated).await;
        zone.inspect_err(|_| warn!("the operator has not named the zone; going on without it")).ok()
    }
}

/// Each line is `key="value"`, and a zone has no character that would be escaped.
fn zone_in(annotations: &str) -> Option<&str> {
    annotations
        .lines()
        .find_map(|line| line.strip_prefix(ZONE_ANNOTATION)?.strip_prefix("=\"")?.strip_suffix('"'))
}

fn properties(variable: impl Fn(&str) -> Option<String>, zone: Option<String>) -> Properties {
    let is_consumer = variable(PROTOCOL).is_some_and(|it| it.eq_ignore_ascii_case("consumer"));
    let value = |name| match name {
        RACK => variable(name).or_else(|| zone.clone()),
        // The clients refuse one under that protocol.
        SESSION_TIMEOUT if is_consumer => None,
        // Older versions of librdkafka refuse the name, and classic is every client's default.
        PROTOCOL if !is_consumer => None,
        _ => variable(name),
    };
    let entry = |(name, property): (&'static str, &str)| {
        Some((property.to_owned(), value(name).filter(|value| !value.is_empty())?))
    };
    PROPERTIES.into_iter().filter_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(variables: &[(&str, &str)], zone: Option<&str>) -> String {
        let variable = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        render(&properties(variable, zone.map(Into::into)))
    }

    #[test]
    fn the_file_has_what_is_set_and_what_the_protocol_allows() {
        let classic =
            [(GROUP_ID, "a\nb"), (INSTANCE_ID, ""), (PROTOCOL, "classic"), (SESSION_TIMEOUT, "9")];
        let expected = "client.rack=z\ngroup.id=a\\u000Ab\nsession.timeout.ms=9\n";
        assert_eq!(file(&classic, Some("z")), expected);
        let consumer = [(PROTOCOL, "consumer"), (SESSION_TIMEOUT, "9")];
        assert_eq!(file(&consumer, Some("")), "group.protocol=consumer\n");
        assert_eq!(file(&[(RACK, "own")], Some("z")), "client.rack=own\n");
    }

    #[test]
    fn an_empty_zone_is_an_answer_and_a_lookalike_is_none() {
        assert_eq!(zone_in("a=\"1\"\nklamm.dev/zone=\"zone-a\"\nz=\"2\""), Some("zone-a"));
        assert_eq!(zone_in("klamm.dev/zone=\"\""), Some(""));
        assert_eq!(zone_in("klamm.dev/zones=\"a\"\nb=\"\\nklamm.dev/zone=\\\"x\\\"\""), None);
    }

    #[tokio::test(start_paused = true)]
    async fn the_wait_for_the_zone_ends() {
        let (annotations, output) = ("/nonexistent".into(), PathBuf::new());
        assert_eq!(WriteProperties { annotations, wait_ms: 15_000, output }.zone().await, None);
    }
}
