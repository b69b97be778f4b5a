//! What the brokers' processes take of the machine.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use klamm_local_tests::{Cluster, Node};
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;
use tokio::time::sleep;

use crate::report::milliseconds;

/// User and system time of all brokers, from a moment on.
pub struct CpuMeter<'a> {
    cluster: &'a Cluster,
    began: Instant,
    before: Duration,
}

impl<'a> CpuMeter<'a> {
    pub fn start(cluster: &'a Cluster) -> Result<Self> {
        Ok(Self { cluster, began: Instant::now(), before: cpu_time(cluster)? })
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    pub fn used(&self) -> Result<Duration> {
        Ok(cpu_time(self.cluster)? - self.before)
    }

    pub fn ms_per_second(&self) -> Result<f64> {
        Ok(milliseconds(self.used()?) / self.elapsed().as_secs_f64())
    }
}

/// A process's clock counts nanoseconds, and includes the threads that have ended.
fn cpu_time(cluster: &Cluster) -> Result<Duration> {
    let of = |node: &Node| {
        let clock = clock_getcpuclockid(Pid::from_raw(node.process_id().try_into()?))?;
        Ok(Duration::from(clock.now()?))
    };
    cluster.nodes().iter().map(of).sum()
}

pub fn thread_cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into())
}

/// In ms of all brokers per second.
pub async fn cpu_during(cluster: &Cluster, period: Duration) -> Result<f64> {
    let meter = CpuMeter::start(cluster)?;
    sleep(period).await;
    meter.ms_per_second()
}

/// Of the broker that has most.
pub fn resident_mib(cluster: &Cluster) -> f64 {
    largest_mib(cluster, "VmRSS")
}

/// Without the pages of the program and of other mapped files, which processes share.
pub fn anonymous_mib(cluster: &Cluster) -> f64 {
    largest_mib(cluster, "RssAnon")
}

/// Of the broker that had most.
pub fn peak_resident_mib(cluster: &Cluster) -> f64 {
    largest_mib(cluster, "VmHWM")
}

pub fn forget_peak_resident(cluster: &Cluster) -> Result<()> {
    const RESET_PEAK: &str = "5";
    for node in cluster.nodes() {
        fs::write(format!("/proc/{}/clear_refs", node.process_id()), RESET_PEAK)?;
    }
    Ok(())
}

fn largest_mib(cluster: &Cluster, line: &str) -> f64 {
    let bytes = cluster.nodes().iter().map(|node| node.memory_bytes(line)).max().unwrap_or(0);
    bytes as f64 / f64::from(1 << 20)
}

/// Those in its data directory, of the broker that has most.
pub fn open_data_files(cluster: &Cluster) -> Result<usize> {
    let mut most = 0;
    for node in cluster.nodes() {
        let data = node.data_dir().canonicalize()?;
        let descriptors = fs::read_dir(format!("/proc/{}/fd", node.process_id()))?.flatten();
        let targets = descriptors.flat_map(|it| fs::read_link(it.path()));
        most = most.max(targets.filter(|it| it.starts_with(&data)).count());
    }
    Ok(most)
}
