mod checks;
mod doubts;
mod security;
mod sources;

use super::{Config, ConfigError};

const HOSTNAME: &str = "this-host";

/// A valid lone node with `changes`, of which an empty value removes the setting.
fn config(changes: &[(&str, &str)]) -> Result<Config, ConfigError> {
    let base = [
        ("node.id", "1"),
        ("listeners", "PLAINTEXT://:9092,CONTROLLER://:9093"),
        ("controller.listener.names", "CONTROLLER"),
        ("controller.quorum.voters", "1@one:9093"),
    ];
    let pairs = base.iter().chain(changes).map(|&(name, value)| (name.into(), value.into()));
    let mut settings: klamm_metadata::Overrides = pairs.collect();
    settings.retain(|_, value| !value.is_empty());
    for (name, value) in &settings {
        klamm_metadata::settings::validate_static_broker_setting(name, value)?;
    }
    Config::from_valid_settings(settings, HOSTNAME)
}
