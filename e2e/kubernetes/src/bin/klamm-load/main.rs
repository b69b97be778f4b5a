//! The Kubernetes tests' Kafka client. It is built on librdkafka, so that Klamm's own client
//! code plays no part in judging the brokers.

mod admin;
mod client;
mod consume;
mod produce;

use std::ops::Range;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use serde::Serialize;

use crate::client::Bootstrap;

/// Writes and verifies numbered records, and inspects a cluster. Prints JSON.
#[derive(Parser)]
struct Cli {
    #[arg(long)]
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
    /// Print the brokers and the topics.
    Describe,
    /// Print a group's committed offset for each partition of a topic.
    Committed { group: String, topic: String },
    /// Create a topic with the brokers' default replication.
    CreateTopic { topic: String, partitions: i32 },
    /// Print the settings that are in force for a topic.
    Settings { topic: String },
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
        Command::Consume(options) => print(&consume::run(&bootstrap, &options)?),
        Command::Describe => print(&admin::describe(&bootstrap)?),
        Command::Committed { group, topic } => {
            print(&consume::committed(&bootstrap, &group, &topic)?)
        }
        Command::CreateTopic { topic, partitions } => {
            print(&admin::create_topic(&bootstrap, &topic, partitions)?)
        }
        Command::Settings { topic } => print(&admin::topic_settings(&bootstrap, &topic)?),
        Command::ReplaceSettings { topic, settings } => {
            print(&admin::replace_settings(&bootstrap, &topic, &settings)?)
        }
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;

    use super::*;

    fn command(line: &str) -> Command {
        Cli::parse_from(format!("klamm-load --bootstrap-server unused {line}").split(' ')).command
    }

    #[test]
    fn what_is_produced_verifies_and_a_repeat_does_not() {
        let mock = MockCluster::new(3).unwrap();
        mock.create_topic("t", 3, 3).unwrap();
        let bootstrap = Bootstrap(mock.bootstrap_servers());
        let Command::Produce(hundred) = command("produce --topic t --first 0 --end 100") else {
            panic!("not a produce command");
        };
        let consume = |line: &str| match command(line) {
            Command::Consume(options) => consume::run(&bootstrap, &options),
            _ => panic!("not a consume command"),
        };

        produce::run(&bootstrap, &hundred).unwrap();
        let consumed = consume("consume --topic t --first 0 --end 100 --group a").unwrap();
        assert_eq!(consumed.records_by_partition, [34, 33, 33]);
        assert_eq!(consumed.end_offsets, [34, 33, 33]);
        let committed = consume::committed(&bootstrap, "a", "t").unwrap();
        assert_eq!(committed, [Some(34), Some(33), Some(33)]);

        produce::run(&bootstrap, &hundred).unwrap();
        let error = consume("consume --topic t --first 0 --end 200 --group b").unwrap_err();
        assert!(error.to_string().contains("was due"), "{error}");
    }
}
