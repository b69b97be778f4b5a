//! Runs whole brokers, with clients and faults, from a seed. See `docs/simulation.md`.

mod checks;
mod clients;
mod clock;
mod faults;
mod machine;
mod net;
mod plan;
mod process;
mod run;
mod story;
mod suite;
mod world;

use std::fmt;
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;

use crate::suite::Suite;

/// Runs whole brokers under deterministic simulation. Start it with `make sim`.
#[derive(Parser)]
enum Command {
    /// Run the fixed seeds and those that once failed, and prove that a seed repeats its run
    Test,
    /// Run a range of seeds
    Run {
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// How many seeds
        #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
        seeds: u64,
        /// Print the logs that pass this filter, such as `info,klamm_server=debug`
        #[arg(long, value_parser = |text: &str| EnvFilter::try_new(text).map(|_| text.to_owned()))]
        log: Option<String>,
    },
}

fn main() -> ExitCode {
    let command = Command::parse();
    if !cfg!(tokio_unstable) {
        eprintln!(
            "This build lacks --cfg tokio_unstable, so it would miss panics and could not repeat \
             a run. Use `make sim`."
        );
        return ExitCode::FAILURE;
    }
    let has_passed = match command {
        Command::Test => Suite::report(Suite::test),
        Command::Run { from, seeds, log } => {
            log.into_iter().for_each(|filter| print_logs(&filter));
            Suite::report(|suite| suite.explore(from..from.saturating_add(seeds)))
        }
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn print_logs(filter: &str) {
    let timer: fn(&mut Writer) -> fmt::Result =
        |out| write!(out, "{:9.3}", clock::now().as_secs_f64());
    // The span that names the process is `turmoil`'s.
    let filter = EnvFilter::new(format!("turmoil=info,{filter}"));
    tracing_subscriber::fmt().with_env_filter(filter).with_timer(timer).with_ansi(false).init();
}
