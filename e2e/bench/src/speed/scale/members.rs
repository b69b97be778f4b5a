//! One group with many members, in each protocol.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm_client::GroupState;
use rdkafka::consumer::Consumer;

use super::groups::create_offsets_topic;
use super::{MEMORY, Pair};
use crate::options::Options;
use crate::report::{Figures, milliseconds};
use crate::usage::{CpuMeter, resident_mib};
use crate::wait::until;
use crate::{brokers, reader};

pub async fn run(options: &Options) -> Result<()> {
    let note = "librdkafka consumers join one group together, until each holds one partition of \
                an empty topic. The default delays and heartbeat intervals make up most of the time.";
    for protocol in ["classic", "consumer"] {
        let title = &format!("Members, with the {protocol} protocol");
        let pair = Pair { title, note, smaller: options.members };
        pair.run(options, async |size, figures| measure(size, protocol, figures).await).await?;
    }
    Ok(())
}

async fn measure(size: u32, protocol: &str, figures: &mut Figures) -> Result<()> {
    let cluster = &brokers::settings().start().await;
    cluster.create_topic("bench", size.try_into()?, &[]).await;
    create_offsets_topic(cluster).await?;
    let (admin, mut config) = (cluster.admin(), reader::config(&cluster.bootstrap()));
    config.set("group.id", "bench").set("group.protocol", protocol);

    let meter = CpuMeter::start(cluster)?;
    let members = (0..size).map(|_| reader::subscribe(&config, "bench"));
    let members = members.collect::<Result<Vec<_>>>()?;
    until("a stable group", async || {
        let mut served = 0;
        for member in &members {
            member.poll(Duration::ZERO).transpose()?;
            served += u32::from(member.assignment()?.count() == 1);
        }
        ensure!(served == size, "{served} members hold one partition");
        let group = admin.describe_group("bench").await?.context("there is no group")?;
        ensure!(group.state == GroupState::Stable, "it is {:?}", group.state);
        Ok(())
    })
    .await?;
    figures.add("Until stable, s", meter.elapsed().as_secs_f64());
    figures.add("CPU of all three for that, ms", milliseconds(meter.used()?));
    figures.add(MEMORY, resident_mib(cluster));

    // Each takes a while to leave.
    thread::scope(|scope| {
        for member in members {
            scope.spawn(|| drop(member));
        }
    });
    Ok(())
}
