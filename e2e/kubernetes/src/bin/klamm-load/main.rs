//! The Kubernetes tests' Kafka client. It is built on librdkafka, so that Klamm's own client
//! code plays no part in judging the brokers.

mod admin;
mod app;
mod client;
mod consume;
mod journal;
mod member;
mod produce;
#[cfg(test)]
mod tests;
mod watch;

use std::ops::Range;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use serde::Serialize;

use crate::{
    client::{Bootstrap, until_stdin_ends},
    consume::Group,
};

/// Writes and verifies numbered records, and inspects a cluster. Prints JSON.
#[derive(Parser)]
struct Cli {
    #[arg(long, env = "KAFKA_BOOTSTRAP_SERVERS")]
    bootstrap_server: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write numbered records with acks=all. Fails unless every one is acknowledged.
    Produce(produce::Options),
    /// Try one write with acks=all, and print the error, if there is one.
    TryWrite { topic: String, partition: i32 },
    /// Read numbered records as a group. Fails unless each comes exactly once, in order.
    Consume(consume::Options),
    /// Until standard input ends, fail if a partition has too few replicas in sync.
    Watch(watch::Options),
    /// Be a consumer of a `ConsumerGroup`'s workload, and keep a journal in a topic.
    App(app::Options),
    /// Until standard input ends, print the entries of such a journal.
    Journal { topic: String },
    /// Print the brokers and the topics.
    Describe,
    /// Print a group's committed offset for each partition of a topic.
    Committed { group: String, topic: String },
    /// Create a topic with the brokers' default replication.
    CreateTopic { topic: String, partitions: i32 },
    /// Print the settings that are in force for a topic.
    Settings { topic: String },
    /// Print the settings that are in force for a broker.
    BrokerSettings { id: i32 },
    /// Replace all of a topic's own settings with the given NAME=VALUE pairs.
    ReplaceSettings { topic: String, settings: Vec<String> },
}

/// A range of numbered records in a topic that holds nothing else.
#[derive(Args)]
struct Records {
    #[arg(long)]
    topic: String,
    /// The number of the first record.
    #[arg(long)]
    first: u64,
    /// One more than the number of the last.
    #[arg(long)]
    end: u64,
}

impl Records {
    fn numbers(&self) -> Range<u64> {
        self.first..self.end
    }
}

fn print(report: &impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(report)?);
    Ok(())
}

fn main() -> Result<()> {
    let Cli { bootstrap_server, command } = Cli::parse();
    let bootstrap = Bootstrap(bootstrap_server);
    match command {
        Command::Produce(options) => produce::run(&bootstrap, &options),
        Command::TryWrite { topic, partition } => {
            print(&produce::try_once(&bootstrap, &topic, partition)?)
        }
        Command::Consume(options) => print(&Group::join(&bootstrap, &options)?.read()?),
        Command::Watch(options) => {
            let input = until_stdin_ends();
            watch::run(&bootstrap, &options, || input.is_finished())
        }
        Command::App(options) => app::run(&bootstrap, &options),
        Command::Journal { topic } => journal::follow(&bootstrap, &topic),
        Command::Describe => print(&admin::describe(&bootstrap)?),
        Command::Committed { group, topic } => {
            print(&consume::committed(&bootstrap, &group, &topic)?)
        }
        Command::CreateTopic { topic, partitions } => {
            print(&admin::create_topic(&bootstrap, &topic, partitions)?)
        }
        Command::Settings { topic } => print(&admin::topic_settings(&bootstrap, &topic)?),
        Command::BrokerSettings { id } => print(&admin::broker_settings(&bootstrap, id)?),
        Command::ReplaceSettings { topic, settings } => {
            print(&admin::replace_settings(&bootstrap, &topic, &settings)?)
        }
    }
}
