//! `klamm dev`.

mod layout;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::value_parser;
use futures::FutureExt;
use futures::future::{join_all, select_all};
use klamm_server::config::Config;
use klamm_server::{Env, Server};
use tokio::time::timeout;

use self::layout::{Layout, broker_directory};
use crate::output::print;
use crate::process::{StopSignals, raise_open_file_limit};

const DEFAULT_PORT: u16 = 9092;
const FAILURE_CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// How many brokers to run, spread over three racks
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..=16))]
    brokers: u16,
    /// The first broker's port. The others follow it, and each also uses the port 100 above its own
    #[arg(long, value_name = "P", default_value_t = DEFAULT_PORT, value_parser = value_parser!(u16).range(1..))]
    port: u16,
    /// Keep the data here [default: a temporary directory that is removed at exit]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let layout = Layout::new(args.brokers, args.port)?;
    let mut signals = StopSignals::listen()?;
    raise_open_file_limit();
    if let Some(root) = &args.data_dir {
        let missing = args.brokers + 1;
        ensure!(
            !broker_directory(root, missing).exists(),
            "{} also holds the data of broker {missing}; raise --brokers, or choose another --data-dir",
            root.display()
        );
        return run_in(root, &args, &layout, &mut signals).await;
    }
    let temporary = tempfile::TempDir::with_prefix("klamm-dev-")
        .context("cannot create a temporary directory; pass --data-dir")?;
    let outcome = run_in(temporary.path(), &args, &layout, &mut signals).await;
    outcome.and(temporary.close().context("cannot remove the temporary data directory"))
}

async fn run_in(
    root: &Path,
    args: &Args,
    layout: &Layout,
    signals: &mut StopSignals,
) -> Result<()> {
    let mut servers = Vec::new();
    let work = async {
        for id in layout.ids() {
            servers.push(
                start(id, root, layout)
                    .await
                    .with_context(|| format!("cannot start broker {id}"))?,
            );
        }
        supervise(&mut servers, &welcome(root, args, layout)).await
    };
    let outcome = signals.interrupt(work).await.unwrap_or(Ok(()));
    let stopped = join_all(servers.into_iter().map(Server::shutdown)).await;
    outcome?;
    stopped.into_iter().try_for_each(|outcome| outcome.context("a broker did not stop cleanly"))
}

async fn start(id: u16, root: &Path, layout: &Layout) -> Result<Server> {
    let config = Config::from_settings(layout.settings(id, root)?)?;
    Ok(Server::start(config, Env::system().context("cannot start its threads")?).await?)
}

/// Prints `welcome` once every broker is ready, and returns when one fails.
async fn supervise(servers: &mut [Server], welcome: &str) -> Result<()> {
    // A server cannot be watched for both at once, and one that has failed never becomes ready.
    while timeout(FAILURE_CHECK_INTERVAL, join_all(servers.iter().map(Server::ready)))
        .await
        .is_err()
    {
        if let Some(error) = first_failure(servers).now_or_never() {
            return Err(error);
        }
    }
    print(welcome)?;
    Err(first_failure(servers).await)
}

async fn first_failure(servers: &mut [Server]) -> anyhow::Error {
    let (error, index, _) =
        select_all(servers.iter_mut().map(|server| Box::pin(server.failed()))).await;
    anyhow!("broker {} failed: {error}", index + 1)
}

fn welcome(root: &Path, args: &Args, layout: &Layout) -> String {
    let bootstrap = Vec::from_iter(layout.ids().map(|id| layout.client_address(id))).join(",");
    let fate = if args.data_dir.is_some() { "kept" } else { "removed at exit" };
    let export = match args.port {
        DEFAULT_PORT => String::new(),
        _ => format!("  export KAFKA_BOOTSTRAP_SERVERS={bootstrap}\n"),
    };
    format!(
        "Klamm is ready.\n\
         \n\
         Bootstrap servers: {bootstrap}\n\
         Data directory:    {root} ({fate})\n\
         \n\
         Try this in another terminal:\n\
         \n\
         {export}  klamm topics create demo --partitions 3\n  \
         seq 10 | klamm produce --topic demo\n  \
         klamm consume --topic demo --from-beginning --max-messages 10\n\
         \n\
         Press Ctrl-C to stop.\n",
        root = root.display()
    )
}
