//! `klamm quorum`.

use anyhow::{Context, Result};
use klamm_server::{Env, Findings, Survivor};
use klamm_wire::NodeId;

use crate::{broker, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Rebuild the quorum around this stopped node, after most voters are lost for good
    Recover {
        #[command(flatten)]
        settings: broker::Args,
        /// Do it. Without this, nothing is changed
        #[arg(long)]
        execute: bool,
    },
}

pub fn run(args: Args) -> Result<()> {
    let Command::Recover { settings, execute } = args.command;
    let env = Env::system().context("cannot start threads")?;
    let survivor = Survivor::open(&env, settings.load()?.config)?;
    let found = survivor.findings();
    output::print(&describe(&found))?;
    let (node, old_log) = (found.node, found.metadata_dir.display());
    let outcome = if found.is_sole_voter {
        format!("Node {node} is the only voter already, so there is nothing to recover. Start it.")
    } else if execute {
        survivor.recover()?;
        format!(
            "Node {node} is now the only voter. Its old metadata stays in {old_log}.\n\
             Start it, then the other survivors, then an empty broker for each lost node id.\n\
             Do not run this on another node."
        )
    } else {
        format!(
            "Nothing was changed. With --execute:\n\
             - node {node} becomes the only voter, and metadata changes that it lacks are undone;\n\
             - each partition waits for all of its brokers, and then the most complete log leads.\n\
             Execute it on one survivor only: the one with the highest generation, then term, \
             then index."
        )
    };
    output::print(&format!("\n{outcome}\n"))
}

fn describe(found: &Findings) -> String {
    let list =
        |nodes: &[NodeId]| nodes.iter().map(NodeId::to_string).collect::<Vec<_>>().join(", ");
    let Findings { node, cluster, topics, partitions, generation, term, index, .. } = found;
    format!(
        "node:        {node}\n\
         cluster:     {cluster}\n\
         voters:      {}\n\
         brokers:     {}\n\
         topics:      {topics}\n\
         partitions:  {partitions}\n\
         position:    generation {generation}, term {term}, index {index}\n",
        list(&found.voters),
        list(&found.brokers),
    )
}
