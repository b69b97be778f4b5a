//! Several groups that read the same topic, plain and over TLS.

use std::path::Path;
use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};
use klamm_local_tests::{Cluster, Scratch};
use rdkafka::ClientConfig;

use super::Pair;
use super::groups::create_offsets_topic;
use crate::brokers::{self, check_stored};
use crate::options::Options;
use crate::report::{Figures, gigabytes};
use crate::throughput::LARGE;
use crate::usage::{CpuMeter, forget_peak_resident, peak_resident_mib};
use crate::writer::{RECORD_BYTES, Writer, records_in};
use crate::{disk, reader};

const TLS_LISTENER: &str = "TLS";

pub async fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(feature = "tls"), "this needs the feature `tls`, which `make bench` turns on");
    let note = "Each group is one librdkafka consumer, which reads all six partitions from the \
                page cache.";
    for (title, has_tls) in [("Reading groups, plain", false), ("Reading groups, over TLS", true)] {
        let pair = Pair { title, note, smaller: options.readers };
        let bytes = options.volume_bytes();
        pair.run(options, async |size, figures| measure(size, bytes, has_tls, figures).await)
            .await?;
    }
    Ok(())
}

async fn measure(groups: u32, bytes: u64, has_tls: bool, figures: &mut Figures) -> Result<()> {
    let dir = Scratch::new("certificate");
    let certificate = dir.path().join("broker.pem");
    let cluster = &start(&certificate).await?;
    let records = fill(cluster, bytes).await?;
    let config = || {
        if has_tls {
            tls_config(cluster, &certificate)
        } else {
            reader::config(&cluster.bootstrap())
        }
    };
    forget_peak_resident(cluster)?;

    let meter = CpuMeter::start(cluster)?;
    let consumers = (0..groups).map(|_| reader::subscribe(&config(), "bench"));
    let consumers = consumers.collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let reads = consumers.iter().map(|it| scope.spawn(move || reader::read(it, records)));
        let mut reads = Vec::from_iter(reads).into_iter();
        reads.try_for_each(|read| read.join().map_err(|_| anyhow!("a reader panicked"))?)
    })?;
    let served = gigabytes(u64::from(groups) * records * RECORD_BYTES as u64);
    figures.add("CPU of all three, s per GB served", meter.used()?.as_secs_f64() / served);
    figures.add("Throughput of all groups, MB/s", served * 1000.0 / meter.elapsed().as_secs_f64());
    figures.add("Peak RSS of the largest broker, MiB", peak_resident_mib(cluster));
    Ok(())
}

/// With a further listener for TLS, whose self-signed certificate and key go into one file.
async fn start(certificate: &Path) -> Result<Cluster> {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(certificate, made.signing_key.serialize_pem() + &made.cert.pem())?;
    let cluster = brokers::settings()
        .set("group.initial.rebalance.delay.ms", 0)
        .set("ssl.keystore.location", certificate.display())
        .build();
    for node in cluster.nodes() {
        node.add_listener(TLS_LISTENER, "SSL");
        node.start();
    }
    cluster.ready().await;
    Ok(cluster)
}

/// Returns the number of records.
async fn fill(cluster: &Cluster, bytes: u64) -> Result<u64> {
    let topic = cluster.create_topic("bench", LARGE.partitions, &[]).await;
    create_offsets_topic(cluster).await?;
    let mut writer =
        Writer::batching(&cluster.bootstrap(), "bench", LARGE.partitions, LARGE.batch_bytes)?;
    writer.flood(records_in(bytes))?;
    check_stored(cluster, &topic, writer.sent()).await?;
    disk::write_back()?;
    Ok(writer.sent())
}

fn tls_config(cluster: &Cluster, certificate: &Path) -> ClientConfig {
    let addresses = cluster.nodes().iter().map(|node| node.listener(TLS_LISTENER).to_string());
    let mut config = reader::config(&Vec::from_iter(addresses).join(","));
    config.set("security.protocol", "ssl").set("ssl.ca.location", certificate.to_string_lossy());
    config
}
