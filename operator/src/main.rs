//! The `klamm-operator` program.

use std::io::{IsTerminal, stderr};

use anyhow::anyhow;
use clap::Parser;
use klamm_operator::{Command, Options};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the one provider")]
    let provider = rustls::crypto::ring::default_provider();
    provider.install_default().map_err(|_| anyhow!("a TLS provider is installed already"))?;
    let options = Options::parse();
    let filter =
        EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env()?;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal())
        .init();

    if let Some(Command::ConsumerProperties(command)) = &options.command {
        return command.run().await;
    }

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    klamm_operator::run(options, stop).await
}
