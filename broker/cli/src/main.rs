//! The `klamm` command.

mod acls;
mod advice;
mod arguments;
mod broker;
mod cluster;
mod configs;
mod consume;
mod dev;
mod groups;
mod output;
mod perf;
mod process;
mod produce;
mod quorum;
mod quotas;
mod reassign;
mod record_format;
mod topics;
mod transactions;
mod users;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

/// A Kafka-compatible broker, and the tools to use it.
#[derive(Parser)]
#[command(name = "klamm", version)]
enum Command {
    /// Run a broker
    Broker(broker::Args),
    /// Run a local cluster in one process
    Dev(dev::Args),
    /// Repair the metadata quorum
    Quorum(quorum::Args),
    /// List, create, describe, alter and delete topics
    Topics(topics::Args),
    /// Show consumer groups and their lag, reset their offsets, and delete them
    Groups(groups::Args),
    /// Show transactions, and abort one
    Transactions(transactions::Args),
    /// Show and change the settings of topics, brokers and groups
    Configs(configs::Args),
    /// Show the brokers and the metadata quorum, take permits to restart, and finalize upgrades
    Cluster(cluster::Args),
    /// Move partitions: balance the cluster, drain brokers, change replication factors
    Reassign(reassign::Args),
    /// List users, and set and delete their SCRAM passwords
    Users(users::Args),
    /// List, add and remove ACLs
    Acls(acls::Args),
    /// List and set the quotas of users and client ids
    Quotas(quotas::Args),
    /// Write each line of standard input to a topic
    Produce(produce::Args),
    /// Print the records of topics
    Consume(consume::Args),
    /// Measure throughput and latency
    Perf(perf::Args),
}

fn main() -> ExitCode {
    process::exit_on_panic();
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let hint = advice::for_error(&error).map(|hint| format!("hint: {hint}\n"));
            // With standard error gone, the exit code is all that can be said.
            let _ = write!(io::stderr(), "error: {error:#}\n{}", hint.unwrap_or_default());
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    // The logs of several brokers would bury what `dev` prints.
    process::start_logging(if matches!(command, Command::Dev(_)) { "warn" } else { "info" })?;
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Broker(args) => broker::run(args).await,
            Command::Dev(args) => dev::run(args).await,
            Command::Quorum(args) => quorum::run(args),
            Command::Topics(args) => topics::run(args).await,
            Command::Groups(args) => groups::run(args).await,
            Command::Transactions(args) => transactions::run(args).await,
            Command::Configs(args) => configs::run(args).await,
            Command::Cluster(args) => cluster::run(args).await,
            Command::Reassign(args) => reassign::run(args).await,
            Command::Users(args) => users::run(args).await,
            Command::Acls(args) => acls::run(args).await,
            Command::Quotas(args) => quotas::run(args).await,
            Command::Produce(args) => produce::run(args).await,
            Command::Consume(args) => consume::run(args).await,
            Command::Perf(args) => perf::run(args).await,
        }
    });
    // A thread may be blocked for good on standard input or output.
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Command::command().debug_assert();
    }
}
