//! What belongs to the whole process: logs, panics, signals and limits.

use std::env;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing_subscriber::EnvFilter;

/// The code with which Rust ends a process whose main thread panics.
const PANIC_EXIT_CODE: i32 = 101;

/// Tokio would end only the task, and leave a broker that is up but does part of its job.
pub fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(PANIC_EXIT_CODE);
    }));
}

pub fn start_logging(default_level: &str) -> Result<()> {
    let chosen = env::var_os("KLAMM_LOG").unwrap_or_default();
    let filter = log_filter(default_level, &chosen.to_string_lossy())?;
    let colour =
        io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(colour)
        // Those go through `eprintln!`, which panics once standard error is closed.
        .log_internal_errors(false)
        .init();
    Ok(())
}

/// Later directives win, so openraft stays quiet unless it is asked for by name.
fn log_filter(default_level: &str, chosen: &str) -> Result<EnvFilter> {
    EnvFilter::builder().parse(format!("{default_level},openraft=off,{chosen}")).with_context(
        || {
            format!(
                "KLAMM_LOG is {chosen:?}; write a filter such as `debug` or `info,openraft=debug`"
            )
        },
    )
}

/// A broker holds a few files for every segment, and the usual soft limit is 1024.
pub fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}

/// SIGTERM and SIGINT. One that comes while nobody waits is kept.
pub struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).context("cannot listen for signals");
        Ok(Self {
            terminate: listen(SignalKind::terminate())?,
            interrupt: listen(SignalKind::interrupt())?,
        })
    }

    pub async fn received(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    /// Runs `work` to its end, or until a signal comes.
    pub async fn interrupt<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.received() => None,
            value = work => Some(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openraft_logs_only_when_it_is_named() {
        let effective = |chosen| log_filter("info", chosen).unwrap().to_string();
        assert_eq!(effective(""), "openraft=off,info");
        assert_eq!(effective("debug"), "openraft=off,debug");
        assert_eq!(effective("openraft=warn"), "openraft=warn,info");
        assert!(log_filter("info", "klamm=loud").is_err());
    }
}
