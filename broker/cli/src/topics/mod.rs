//! `klamm topics`.

mod health;
mod reports;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, value_parser};
use klamm_client::{
    Admin, ConfigChange, ConfigResource, ConfigSource, Error, NewTopic, TopicDescription,
};
use klamm_wire::ErrorCode;

use crate::arguments::{ClientArgs, key_value, settings};
use crate::output::Report;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the topics
    List {
        /// Also list internal topics
        #[arg(long)]
        all: bool,
    },
    /// Create a topic
    Create(Create),
    /// Show a topic's partitions and settings, or the partitions that lack replicas
    Describe(Describe),
    /// Add partitions to a topic, or change its settings
    Alter(Alter),
    /// Delete a topic and all its records
    Delete {
        #[command(flatten)]
        topic: Name,
        /// Succeed if there is no such topic
        #[arg(long)]
        if_exists: bool,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Name {
    /// The topic's name
    name: Option<String>,
    /// The same, as Kafka's tools take it
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
}

impl Name {
    fn get(&self) -> &str {
        self.name.as_deref().or(self.topic.as_deref()).unwrap_or_default()
    }
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("subject").required(true).multiple(true)))]
struct Describe {
    /// The topic's name. With one of the --under options it may be left out, for all topics
    #[arg(group = "subject")]
    name: Option<String>,
    /// The same, as Kafka's tools take it
    #[arg(long, group = "subject", value_name = "NAME", conflicts_with = "name")]
    topic: Option<String>,
    /// Also show the settings that the topic inherits
    #[arg(long, conflicts_with_all = ["under_replicated", "under_min_isr"])]
    all_configs: bool,
    /// Show only the partitions with a replica out of sync
    #[arg(long, group = "subject", alias = "under-replicated-partitions")]
    under_replicated: bool,
    /// Show only the partitions with too few replicas in sync to take acks=all
    #[arg(long, group = "subject", alias = "under-min-isr-partitions")]
    #[arg(conflicts_with = "under_replicated")]
    under_min_isr: bool,
}

#[derive(clap::Args)]
struct Create {
    #[command(flatten)]
    topic: Name,
    /// [default: the cluster's num.partitions]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// [default: the cluster's default.replication.factor]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i16).range(1..))]
    replication_factor: Option<i16>,
    /// A setting of the topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    config: Vec<(String, String)>,
    /// Succeed, and change nothing, if the topic exists
    #[arg(long)]
    if_not_exists: bool,
}

#[derive(clap::Args)]
#[command(group(ArgGroup::new("change").required(true).multiple(true)))]
struct Alter {
    #[command(flatten)]
    topic: Name,
    /// The new total, which cannot be lower. Keys may then go to other partitions than before
    #[arg(long, group = "change", value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// Set a setting; may be repeated
    #[arg(long, group = "change", value_name = "KEY=VALUE", value_parser = key_value)]
    config: Vec<(String, String)>,
    /// Return a setting to the cluster's default; may be repeated
    #[arg(long, group = "change", value_name = "KEY")]
    delete_config: Vec<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let admin = Admin::new(args.client.config("klamm-topics")?);
    let report = match args.action {
        Action::List { all } => list(&admin, all).await?,
        Action::Create(create) => create.run(&admin).await?,
        Action::Describe(describe) => describe.run(&admin).await?,
        Action::Alter(alter) => alter.run(&admin).await?,
        Action::Delete { topic, if_exists } => delete(&admin, topic.get(), if_exists).await?,
    };
    report.print(args.client.output)
}

/// Looks a few times, because a script may get here before the broker has heard of a new topic.
pub async fn find(admin: &Admin, name: &str) -> Result<TopicDescription, Error> {
    for pause_ms in [0, 50, 150, 300] {
        tokio::time::sleep(Duration::from_millis(pause_ms)).await;
        if let Some(topic) = admin.describe_topic(name).await? {
            return Ok(topic);
        }
    }
    Err(Error::NoSuchTopic(name.to_owned()))
}

async fn list(admin: &Admin, all: bool) -> Result<Report> {
    let mut topics = admin.list_topics().await?;
    topics.retain(|topic| all || !topic.internal);
    Ok(reports::list(&topics))
}

async fn describe(admin: &Admin, name: &str, all_configs: bool) -> Result<Report> {
    let topic = find(admin, name).await?;
    let mut configs = admin.describe_configs(&ConfigResource::Topic(name.to_owned())).await?;
    configs.retain(|config| all_configs || config.source == ConfigSource::Topic);
    Ok(reports::description(&topic, &admin.list_reassignments().await?, &configs))
}

async fn delete(admin: &Admin, name: &str, if_exists: bool) -> Result<Report> {
    let topic = match find(admin, name).await {
        Err(Error::NoSuchTopic(_)) if if_exists => return Ok(reports::deleted(name, false)),
        found => found?,
    };
    ensure!(!topic.internal, "topic {name} holds the cluster's own state, so it is not deleted");
    admin.delete_topic(topic.id).await?;
    Ok(reports::deleted(name, true))
}

impl Describe {
    async fn run(self, admin: &Admin) -> Result<Report> {
        let topics = match self.name.or(self.topic) {
            Some(name) if self.under_replicated || self.under_min_isr => {
                vec![find(admin, &name).await?]
            }
            Some(name) => return describe(admin, &name, self.all_configs).await,
            None => admin.list_topics().await?,
        };
        let mut partitions = health::under_replicated(admin, topics).await?;
        if self.under_min_isr {
            partitions.retain(|it| it.partition.isr.len() < it.min_isr);
            return Ok(reports::ailing(&partitions, "under its minimum ISR"));
        }
        Ok(reports::ailing(&partitions, "under-replicated"))
    }
}

impl Create {
    async fn run(self, admin: &Admin) -> Result<Report> {
        let topic = NewTopic {
            name: self.topic.get().to_owned(),
            partitions: self.partitions,
            replication_factor: self.replication_factor,
            configs: settings(self.config)?,
        };
        match admin.create_topic(&topic).await {
            Err(error)
                if self.if_not_exists && error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) =>
            {
                Ok(reports::created(&topic.name, None))
            }
            created => Ok(reports::created(&topic.name, Some(&created?))),
        }
    }
}

impl Alter {
    async fn run(self, admin: &Admin) -> Result<Report> {
        let name = self.topic.get();
        let set = settings(self.config)?;
        if let Some(key) = self.delete_config.iter().find(|key| set.contains_key(*key)) {
            bail!("{key} is given to both --config and --delete-config");
        }
        let current = i32::try_from(find(admin, name).await?.partitions.len())?;
        let wanted = self.partitions.unwrap_or(current);
        ensure!(
            wanted >= current,
            "topic {name} has {current} partitions, and none can be removed"
        );

        // Settings go first: if they are refused, nothing that cannot be undone has happened.
        let sets = set.clone().into_iter().map(|(name, value)| ConfigChange::Set { name, value });
        let deletes = self.delete_config.iter().cloned().map(|name| ConfigChange::Delete { name });
        let changes: Vec<_> = sets.chain(deletes).collect();
        if !changes.is_empty() {
            admin.alter_configs(&ConfigResource::Topic(name.to_owned()), &changes).await?;
        }
        if wanted > current {
            let settled = if changes.is_empty() { "" } else { "the settings were changed, but " };
            admin
                .add_partitions(name, wanted)
                .await
                .with_context(|| format!("{settled}adding partitions failed"))?;
        }
        Ok(reports::altered(name, wanted, &set, &self.delete_config))
    }
}
