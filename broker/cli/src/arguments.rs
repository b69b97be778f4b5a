//! The arguments that several commands take.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use klamm_client::ClientConfig;
use klamm_client::security::settings::ClientProperties;
use klamm_wire::NodeId;

use crate::output::Format;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct ClientArgs {
    /// Any of the cluster's brokers, separated by commas [default: localhost:9092]
    #[arg(long, global = true, value_name = "HOST:PORT", env = "KAFKA_BOOTSTRAP_SERVERS")]
    bootstrap_server: Option<String>,

    /// A client properties file, with Kafka's or librdkafka's settings for TLS and SASL
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "KAFKA_COMMAND_CONFIG",
        aliases = ["producer.config", "consumer.config"]
    )]
    command_config: Option<OsString>,

    /// How long to keep trying a call to the cluster
    #[arg(long, global = true, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    retry_timeout: Duration,

    /// Text for people, or JSON for scripts
    #[arg(long, short, global = true, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
}

impl ClientArgs {
    pub fn config(&self, client_id: &str) -> Result<ClientConfig> {
        let ClientProperties { security, bootstrap_servers, client_id: own_id, .. } =
            self.properties()?;
        let bootstrap = self.bootstrap_server.as_deref().or(bootstrap_servers.as_deref());
        let config = ClientConfig::new(bootstrap.unwrap_or("localhost:9092"))
            .context("check --bootstrap-server or KAFKA_BOOTSTRAP_SERVERS")?;
        let config = config.with_client_id(own_id.as_deref().unwrap_or(client_id));
        Ok(config.with_security(security).with_deadline(self.retry_timeout))
    }

    fn properties(&self) -> Result<ClientProperties> {
        let Some(path) = self.command_config.as_deref().filter(|it| !it.is_empty()).map(Path::new)
        else {
            return Ok(ClientProperties::default());
        };
        let properties =
            ClientProperties::read(path).map_err(|fault| anyhow!("{}: {fault}", path.display()))?;
        if !properties.unused.is_empty() {
            tracing::warn!(
                "{}: these have no effect here: {}",
                path.display(),
                properties.unused.join(", ")
            );
        }
        Ok(properties)
    }
}

/// Parses `500ms`, `30s`, `5m` or `1h`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match unit {
        "ms" => Some(Duration::from_millis(1)),
        "s" | "" => Some(Duration::from_secs(1)),
        "m" => Some(Duration::from_secs(60)),
        "h" => Some(Duration::from_secs(3600)),
        _ => None,
    };
    let count = number.parse::<u32>().ok().filter(|count| *count > 0);
    unit.zip(count).map(|(unit, count)| unit * count).ok_or_else(|| {
        "write a whole number above 0 and a unit, such as 500ms, 30s, 5m or 1h".to_owned()
    })
}

pub fn broker_id(text: &str) -> Result<NodeId, String> {
    let id = text.trim().parse().ok().filter(|id| *id >= 0);
    id.map(NodeId).ok_or_else(|| "write a broker's id, as `klamm cluster` shows it".to_owned())
}

pub fn key_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write KEY=VALUE".to_owned()),
    }
}

pub fn settings(pairs: Vec<(String, String)>) -> Result<BTreeMap<String, String>> {
    let mut settings = BTreeMap::new();
    for (key, value) in pairs {
        ensure!(!settings.contains_key(&key), "{key} is set twice");
        settings.insert(key, value);
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_take_a_unit_or_are_seconds() {
        for (text, millis) in [("500ms", 500), ("30", 30_000), ("2m", 120_000), ("1h", 3_600_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "0", "s", "-1", "1.5s", "1d", "99999999999h", "1é"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_value_may_be_empty_or_hold_an_equals_sign() {
        assert_eq!(key_value("a=b=c"), Ok(("a".into(), "b=c".into())));
        assert_eq!(key_value("a="), Ok(("a".into(), String::new())));
        assert!(key_value("a").is_err() && key_value("=b").is_err());
    }
}
