//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedI64ValueParser;
use clap::{Parser, ValueEnum, value_parser};

use crate::brokers::Contestant;

pub const MEGABYTE: u64 = 1_000_000;

/// Measures three brokers on loopback. KLAMM_BIN names the broker's binary.
#[derive(Parser)]
pub struct Options {
    /// If none is named, all but `floor`, which `large` and `small` include.
    scenarios: Vec<Scenario>,
    /// Apache Kafka's directory, to run it beside Klamm.
    #[arg(long, env = "KAFKA_HOME")]
    kafka_home: Option<PathBuf>,
    /// Draws CPU, memory and p99 into this SVG file.
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    /// The measured rounds of `floor`, `large`, `small`, `latency` and `start`.
    #[arg(long, default_value_t = 3, value_parser = positive())]
    pub rounds: u32,
    /// The volume of a round of `floor`, `large` and `small`, and of the topic of `readers`.
    #[arg(long, default_value_t = 1000, value_parser = positive())]
    megabytes: u32,
    /// How long each broker is written to before `large`, `small` and `latency` measure.
    #[arg(long, default_value_t = 60)]
    warm_up_seconds: u32,
    /// How long latency and idleness are watched, each time.
    #[arg(long, default_value_t = 10, value_parser = positive())]
    seconds: u32,
    /// How often each size of a scale pair is measured.
    #[arg(long, default_value_t = 1, value_parser = positive())]
    pub scale_rounds: u32,
    /// The smaller size of `partitions`. In every pair, the other is ten times that.
    #[arg(long, default_value_t = 1000, value_parser = positive())]
    pub partitions: u32,
    /// The smaller size of `connections`.
    #[arg(long, default_value_t = 500, value_parser = positive())]
    pub connections: u32,
    /// The smaller size of `groups`.
    #[arg(long, default_value_t = 100, value_parser = positive())]
    pub groups: u32,
    /// The smaller size of `members`.
    #[arg(long, default_value_t = 10, value_parser = positive())]
    pub members: u32,
    /// The smaller size of `log`. The larger takes thirty times that of disk.
    #[arg(long, default_value_t = 1000, value_parser = positive())]
    pub log_megabytes: u32,
    /// The smaller size of `readers`.
    #[arg(long, default_value_t = 1, value_parser = positive())]
    pub readers: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    Floor,
    Large,
    Small,
    Idle,
    Latency,
    Start,
    Partitions,
    Connections,
    Groups,
    Members,
    Log,
    Readers,
}

fn positive() -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=1_000_000)
}

impl Options {
    pub fn scenarios(&self) -> Vec<Scenario> {
        if !self.scenarios.is_empty() {
            return self.scenarios.clone();
        }
        Scenario::value_variants().iter().copied().filter(|it| *it != Scenario::Floor).collect()
    }

    /// Klamm comes first.
    pub fn contestants(&self) -> Vec<Contestant> {
        let kafka = self.kafka_home.clone().map(|home| Contestant::Kafka { home });
        [Contestant::Klamm].into_iter().chain(kafka).collect()
    }

    pub fn volume_bytes(&self) -> u64 {
        u64::from(self.megabytes) * MEGABYTE
    }

    pub fn warm_up(&self) -> Duration {
        Duration::from_secs(self.warm_up_seconds.into())
    }

    pub fn period(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }
}
