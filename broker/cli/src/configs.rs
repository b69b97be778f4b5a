//! `klamm configs`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use clap::value_parser;
use klamm_client::{
    Admin, ConfigChange, ConfigEntry, ConfigResource, ConfigSource, SettingScope, Verdict,
};
use klamm_wire::NodeId;
use serde_json::{Value, json};

use crate::advice::Advised;
use crate::arguments::{ClientArgs, key_value, settings};
use crate::output::{Report, printable, table};
use crate::topics;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the settings that are not at their defaults, and where each is set
    Describe {
        #[command(flatten)]
        target: Target,
        /// Also show the defaults
        #[arg(long)]
        all: bool,
    },
    /// Change settings, all or none, with no restart
    Set {
        #[command(flatten)]
        target: Target,
        /// The settings and their new values
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = key_value)]
        pairs: Vec<(String, String)>,
    },
    /// Return settings to what they inherit
    Unset {
        #[command(flatten)]
        target: Target,
        /// The settings
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// The settings of a topic
    #[arg(long, short, value_name = "NAME")]
    topic: Option<String>,
    /// The settings of one broker
    #[arg(long, value_name = "ID", value_parser = value_parser!(i32).range(0..))]
    broker: Option<i32>,
    /// The settings that all brokers share
    #[arg(long)]
    cluster: bool,
    /// The settings of a consumer group, which need not exist yet
    #[arg(long, short, value_name = "ID")]
    group: Option<String>,
}

impl Target {
    async fn find(self, admin: &Admin) -> Result<ConfigResource> {
        if let Some(name) = self.topic {
            return Ok(ConfigResource::Topic(topics::find(admin, &name).await?.name));
        }
        let Some(id) = self.broker.map(NodeId) else {
            return Ok(self.group.map_or(ConfigResource::ClusterDefaults, ConfigResource::Group));
        };
        let cluster = admin.describe_cluster().await?;
        if !cluster.brokers.iter().chain(&cluster.fenced).any(|broker| broker.id == id) {
            let problem = format!("there is no broker {id}");
            return Err(Advised { problem, hint: "`klamm cluster` shows the brokers" }.into());
        }
        Ok(ConfigResource::Broker(id))
    }
}

pub async fn run(args: Args) -> Result<()> {
    let admin = &Admin::new(args.client.config("klamm-configs")?);
    let report = match args.action {
        Action::Describe { target, all } => {
            describe(admin, &target.find(admin).await?, all).await?
        }
        Action::Set { target, pairs } => {
            let wanted = settings(pairs)?;
            set(admin, &target.find(admin).await?, &wanted).await?
        }
        Action::Unset { target, keys } => {
            unset(admin, &target.find(admin).await?, keys.into_iter().collect()).await?
        }
    };
    report.print(args.client.output)
}

async fn describe(admin: &Admin, resource: &ConfigResource, all: bool) -> Result<Report> {
    let mut configs = admin.describe_configs(resource).await?;
    configs.retain(|config| all || config.source != ConfigSource::Default);
    let text = match configs[..] {
        [] => format!("Nothing is set in {resource}.\n"),
        _ => table_of(&configs),
    };
    Ok(Report { text, json: json_of(&configs) })
}

async fn set(
    admin: &Admin,
    resource: &ConfigResource,
    wanted: &BTreeMap<String, String>,
) -> Result<Report> {
    let changes = wanted.clone().into_iter().map(|(name, value)| ConfigChange::Set { name, value });
    admin.alter_configs(resource, &Vec::from_iter(changes)).await?;
    let names = Vec::from_iter(wanted.keys().map(String::as_str));
    let warnings = warnings(admin, resource, wanted).await;
    let mut text = format!("Set {} in {resource}.\n", names.join(", "));
    text.extend(warnings.iter().map(|warning| format!("Warning: {}\n", printable(warning))));
    Ok(Report { text, json: json!({ "set": names, "warnings": warnings }) })
}

/// What a Klamm broker has to say about settings that it accepts but does not honour in full.
async fn warnings(
    admin: &Admin,
    resource: &ConfigResource,
    wanted: &BTreeMap<String, String>,
) -> Vec<String> {
    let scope = match resource {
        ConfigResource::Topic(_) => SettingScope::Topic,
        ConfigResource::Broker(_) | ConfigResource::ClusterDefaults => SettingScope::Broker,
        ConfigResource::Group(_) => return Vec::new(),
    };
    // The change is made, so nothing that goes wrong here may pass for its failure.
    let verdicts = admin.validate_settings(scope, wanted).await.unwrap_or_default();
    let warnings = verdicts.into_iter().filter_map(|it| match (it.verdict, it.message) {
        // These were judged without the settings that are there already.
        (Verdict::Invalid, _) => None,
        (_, Some(message)) if message.contains(&it.name) => Some(message),
        (_, Some(message)) => Some(format!("{}: {message}", it.name)),
        (verdict, None) => (verdict == Verdict::NoEffect).then(|| it.name + " has no effect"),
    });
    warnings.collect()
}

async fn unset(admin: &Admin, resource: &ConfigResource, keys: BTreeSet<String>) -> Result<Report> {
    let changes = keys.iter().cloned().map(|name| ConfigChange::Delete { name });
    admin.alter_configs(resource, &Vec::from_iter(changes)).await?;
    let keys = Vec::from_iter(keys);
    let text = format!("Unset {} in {resource}.\n", keys.join(", "));
    Ok(Report { text, json: json!({ "unset": keys }) })
}

pub fn table_of(configs: &[ConfigEntry]) -> String {
    let row = |config: &ConfigEntry| {
        let absent = if config.sensitive { "(hidden)" } else { "(unset)" };
        let value = config.value.as_deref().unwrap_or(absent);
        [config.name.clone(), value.to_owned(), config.source.to_string()]
    };
    table(["CONFIG", "VALUE", "SOURCE"], configs.iter().map(row))
}

pub fn json_of(configs: &[ConfigEntry]) -> Value {
    let entry = |config: &ConfigEntry| {
        (config.name.clone(), json!({ "value": config.value, "source": config.source.to_string() }))
    };
    Value::Object(configs.iter().map(entry).collect())
}
