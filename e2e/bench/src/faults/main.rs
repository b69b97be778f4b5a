//! How long each fault holds writes up, with real broker processes. `make bench-faults` runs it.

mod firewall;
mod writer;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use klamm_local_tests::{Cluster, Node, eventually};
use tokio::time::sleep;

use crate::writer::{PARTITIONS, TOPIC, Tally, Writer};

const WARM_UP: Duration = Duration::from_secs(1);
/// librdkafka looks for timeouts this often, so the rounds strike at different points in between.
const CLIENT_SCAN: Duration = Duration::from_secs(1);
const OUTAGE: Duration = Duration::from_secs(5);

#[derive(Parser)]
struct Options {
    /// All of them, if none is named.
    faults: Vec<Fault>,
    #[arg(long, default_value_t = 5)]
    rounds: u32,
    #[arg(long, default_value_t = 300)]
    saturation_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Fault {
    Kill,
    Freeze,
    CutOff,
    RollingRestart,
    Saturation,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    let faults = if options.faults.is_empty() { Fault::value_variants() } else { &options.faults };
    let cluster = Cluster::builder(3).build();
    firewall::track(cluster.nodes())?;
    cluster.nodes().iter().for_each(firewall::start_marked);
    cluster.ready().await;
    cluster.create_topic(TOPIC, PARTITIONS, &[]).await;
    println!(
        "| Fault | Slowest write of each round, in seconds | Failed writes |\n| --- | --- | --- |"
    );
    for &fault in faults {
        if fault == Fault::Saturation {
            saturate(&cluster, Duration::from_secs(options.saturation_seconds)).await?;
            continue;
        }
        let targets: &[_] = match fault {
            Fault::RollingRestart => &[("all brokers", false)],
            _ => &[("the controller", true), ("another broker", false)],
        };
        for &(target, is_controller) in targets {
            let mut rounds = Vec::new();
            for round in 0..options.rounds {
                let disturbance = async {
                    sleep(CLIENT_SCAN * round / options.rounds).await;
                    inflict(&cluster, fault, is_controller).await
                };
                rounds.push(measure(&cluster, disturbance).await?);
            }
            report(&format!("{fault:?}, {target}"), &rounds);
        }
    }
    println!("\nWith no quorum, SIGTERM ends a broker in {:.1?}.", stop_alone(&cluster).await);
    Ok(())
}

async fn stop_alone(cluster: &Cluster) -> Duration {
    cluster.nodes()[1..].iter().for_each(Node::kill);
    let asked_at = Instant::now();
    cluster.nodes()[0].stop().await;
    asked_at.elapsed()
}

fn report(fault: &str, rounds: &[Tally]) {
    let slowest: Vec<_> =
        rounds.iter().map(|it| format!("{:.2}", it.slowest.as_secs_f64())).collect();
    let failed: u64 = rounds.iter().map(|it| it.failed).sum();
    let written: u64 = rounds.iter().map(|it| it.acknowledged + it.failed).sum();
    println!("| {fault} | {} | {failed} of {written} |", slowest.join(", "));
}

/// Writes from before `disturbance` until the cluster is whole and balanced again.
async fn measure(
    cluster: &Cluster,
    disturbance: impl Future<Output = Result<()>>,
) -> Result<Tally> {
    let writer = Writer::start(&cluster.bootstrap())?;
    sleep(WARM_UP).await;
    writer.warmed_up();
    disturbance.await?;
    settled(cluster).await;
    sleep(WARM_UP).await;
    writer.finish()
}

async fn inflict(cluster: &Cluster, fault: Fault, is_controller: bool) -> Result<()> {
    let controller = cluster.admin().describe_quorum().await?.leader.context("no controller")?;
    let is_victim = |node: &&Node| (node.id() == controller) == is_controller;
    let victim = cluster.nodes().iter().find(is_victim).context("no such broker")?;
    match fault {
        Fault::Kill => {
            victim.kill();
            sleep(OUTAGE).await;
            firewall::start_marked(victim);
        }
        Fault::Freeze => {
            victim.pause().await;
            sleep(OUTAGE).await;
            victim.resume();
        }
        Fault::CutOff => {
            firewall::cut_off(victim)?;
            sleep(OUTAGE).await;
            firewall::heal()?;
        }
        Fault::RollingRestart => {
            for node in cluster.nodes() {
                node.stop().await;
                firewall::start_marked(node);
                node.ready().await;
            }
        }
        Fault::Saturation => {}
    }
    victim.ready().await;
    Ok(())
}

/// Waits until every broker sees whole ISRs under their preferred leaders, and returns the epochs.
async fn settled(cluster: &Cluster) -> Vec<i32> {
    let mut epochs = Vec::new();
    for node in cluster.nodes() {
        let admin = node.admin();
        let balanced = eventually("a balanced cluster", async || {
            let partitions = admin.describe_topic(TOPIC).await.ok()??.partitions;
            let mut all = partitions.iter();
            all.all(|it| it.isr.len() == 3 && it.leader == it.replicas.first().copied())
                .then(|| partitions.iter().map(|it| it.leader_epoch.0).collect())
        });
        epochs = balanced.await;
    }
    epochs
}

/// Two spinning threads for each core.
async fn saturate(cluster: &Cluster, time: Duration) -> Result<()> {
    static DONE: AtomicBool = AtomicBool::new(false);
    let epochs = async || -> Result<_> {
        Ok((settled(cluster).await, cluster.admin().describe_quorum().await?.leader_epoch))
    };
    let before = epochs().await?;
    let spin = || {
        while !DONE.load(Ordering::Relaxed) {
            std::hint::black_box(0_u64);
        }
    };
    let load = async {
        let threads = 2 * thread::available_parallelism()?.get();
        let spinners: Vec<_> = (0..threads).map(|_| thread::spawn(spin)).collect();
        sleep(time).await;
        DONE.store(true, Ordering::Relaxed);
        ensure!(spinners.into_iter().all(|spinner| spinner.join().is_ok()));
        Ok(())
    };
    let tally = measure(cluster, load).await?;
    let after = epochs().await?;
    let partitions: i32 = after.0.iter().zip(&before.0).map(|(now, then)| now - then).sum();
    let changes = format!("{partitions} leader changes, {} elections", after.1 - before.1);
    report(&format!("Saturation for {time:?}: {changes}"), &[tally]);
    Ok(())
}
