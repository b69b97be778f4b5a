//! Merges the file, the environment and the command line, and checks each value that is left.

use std::collections::BTreeMap;
use std::path::Path;

use klamm_client::properties::{self, Entry, read_small_file};
use klamm_metadata::Overrides;
use klamm_metadata::settings::{
    Effect, SettingError, broker, is_secret, validate_static_broker_setting,
};

use super::environment::{self, Meaning};
use super::{ConfigError, Origin, doubts};

#[derive(Default)]
struct Gathered {
    values: BTreeMap<String, (String, Origin)>,
    warnings: Vec<String>,
    doubts: Vec<(Origin, String)>,
}

/// The valid settings, and the warnings about them.
pub(super) fn gather(
    file: Option<&Path>,
    environment: impl IntoIterator<Item = (String, String)>,
    overrides: &[String],
) -> Result<(Overrides, Vec<String>), ConfigError> {
    let mut gathered = Gathered::default();
    if let Some(path) = file {
        gathered.add_file(path)?;
    }
    // In the order of their names, so that `KAFKA_CLUSTER_ID` always wins over `CLUSTER_ID`.
    for (variable, value) in BTreeMap::from_iter(environment) {
        gathered.add_variable(variable, value);
    }
    for text in overrides {
        gathered.add_override(text)?;
    }
    gathered.listen_where_the_environment_advertises();
    gathered.validate()
}

impl Gathered {
    fn add_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let bytes = read_small_file(path)
            .map_err(|error| ConfigError::Unreadable { path: path.to_owned(), error })?;
        let origin = |line| Origin::File { path: path.to_owned(), line };
        let entries = properties::parse(&bytes).map_err(|error| ConfigError::Syntax {
            origin: origin(error.line),
            fault: error.fault.to_owned(),
        })?;
        self.doubts = doubts::about_lines(&bytes, &entries)
            .into_iter()
            .map(|(line, doubt)| (origin(line), doubt))
            .collect();
        for Entry { key, value, line } in entries {
            if let Some((_, earlier)) =
                self.values.get(&key).filter(|(old, _)| old.trim() != value.trim())
            {
                self.warnings
                    .push(format!("{earlier}: {key} is set again in line {line}, which wins"));
            }
            self.values.insert(key, (value, origin(line)));
        }
        Ok(())
    }

    /// No name is an error here: Kubernetes sets variables such as `KAFKA_PORT_9092_TCP` in every
    /// pod beside a Service named `kafka`.
    fn add_variable(&mut self, variable: String, value: String) {
        let meaning = environment::meaning(&variable);
        let origin = Origin::Variable(variable);
        match meaning {
            Meaning::Unrelated => {}
            Meaning::Java => {
                self.warnings.push(format!("{origin} is ignored: it is for Kafka's Java process"));
            }
            Meaning::Setting(name) => match validate_static_broker_setting(&name, &value) {
                Err(SettingError::Unknown { suggestion, .. }) => {
                    let hint = suggestion.as_deref().map(environment::variable_for);
                    let hint = hint.map(|v| format!("; did you mean {v}?")).unwrap_or_default();
                    self.warnings.push(format!("{origin} is ignored: it names no setting{hint}"));
                }
                _ => {
                    self.values.insert(name, (value, origin));
                }
            },
        }
    }

    fn add_override(&mut self, text: &str) -> Result<(), ConfigError> {
        let (name, value) = text.split_once('=').ok_or_else(|| ConfigError::Syntax {
            origin: Origin::Override,
            // What follows the name may be a password.
            fault: format!(
                "{:?} is not of the form KEY=VALUE",
                text.split([' ', ':']).next().unwrap_or_default()
            ),
        })?;
        self.values.insert(name.trim().to_owned(), (value.to_owned(), Origin::Override));
        Ok(())
    }

    fn listen_where_the_environment_advertises(&mut self) {
        if let Some((advertised, origin @ Origin::Variable(_))) =
            self.values.get(broker::ADVERTISED_LISTENERS.name)
            && let Some(listeners) = environment::listeners_for(advertised)
        {
            let derived = (listeners, origin.clone());
            self.values.entry(broker::LISTENERS.name.to_owned()).or_insert(derived);
        }
    }

    fn validate(mut self) -> Result<(Overrides, Vec<String>), ConfigError> {
        let mut settings = Overrides::new();
        for (name, (value, origin)) in self.values {
            match validate_static_broker_setting(&name, &value) {
                Ok(Effect::Full) if is_secret(&name) => {}
                Ok(Effect::Full) => {
                    let warning = |why| format!("{origin}: {name} is taken as {value:?}: {why}");
                    self.warnings.extend(doubts::about_value(&value).map(warning));
                }
                Ok(effect) => {
                    self.warnings.extend(effect.warning().map(|text| format!("{origin}: {text}")));
                }
                // The cause of a bad name or value may be a line above it.
                Err(error) => {
                    return Err(match self.doubts.into_iter().next() {
                        Some((at, doubt)) => ConfigError::Syntax {
                            origin: at,
                            fault: format!("{doubt}; and {origin}: {error}"),
                        },
                        None => ConfigError::SettingAt { origin, error: error.into() },
                    });
                }
            }
            settings.insert(name, value);
        }
        self.warnings
            .extend(self.doubts.iter().map(|(origin, doubt)| format!("{origin}: {doubt}")));
        Ok((settings, self.warnings))
    }
}
