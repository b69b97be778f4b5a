//! `klamm broker`.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use anyhow::{Result, bail};
use klamm_server::config::{Config, Loaded};

use crate::process::{StopSignals, raise_open_file_limit};

#[derive(clap::Args)]
#[command(after_help = "KAFKA_* variables win over the file, and --override wins over both.")]
pub struct Args {
    /// A server.properties file, with Kafka's names for the settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Set one setting; may be repeated
    #[arg(long = "override", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
}

impl Args {
    pub fn load(&self) -> Result<Loaded> {
        Ok(Config::load(self.config.as_deref(), environment()?, &self.overrides)?)
    }
}

pub async fn run(args: Args) -> Result<()> {
    let mut signals = StopSignals::listen()?;
    let Loaded { config, warnings } = args.load()?;
    for warning in BTreeSet::from_iter(warnings) {
        tracing::warn!("{warning}");
    }
    raise_open_file_limit();
    Ok(klamm_server::run(config, async move { signals.received().await }).await?)
}

/// `env::vars` would panic over any variable that is not UTF-8, even one of no concern to us.
fn environment() -> Result<Vec<(String, String)>> {
    let mut variables = Vec::new();
    for (name, value) in env::vars_os() {
        let name = name.to_string_lossy().into_owned();
        match value.into_string() {
            Ok(value) => variables.push((name, value)),
            Err(_) if name.starts_with("KAFKA_") || name == "CLUSTER_ID" => {
                bail!("the variable {name} is not valid UTF-8")
            }
            Err(_) => {}
        }
    }
    Ok(variables)
}
