//! Many connections that say nothing.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::{MEMORY, Pair};
use crate::brokers::{self, connect, no_topics};
use crate::options::Options;
use crate::report::Figures;
use crate::throughput::LARGE;
use crate::usage::{cpu_during, resident_mib};
use crate::writer::{STEADY_RATE, Writer};

const AT_ONCE: usize = 50;

pub async fn run(options: &Options) -> Result<()> {
    let note = "Raw connections, spread over the three brokers, each of which asks for versions \
                and metadata. Beside them, librdkafka writes 200 records a second.";
    let pair = Pair { title: "Connections", note, smaller: options.connections };
    pair.run(options, async |size, figures| measure(size, options.period(), figures).await).await
}

async fn measure(size: u32, period: Duration, figures: &mut Figures) -> Result<()> {
    let cluster = &brokers::settings().start().await;
    cluster.create_topic("bench", LARGE.partitions, &[]).await;

    let began = Instant::now();
    let opening = cluster.nodes().iter().cycle().take(size.try_into()?).map(async |node| {
        let mut connection = connect(node).await?;
        connection.call(&no_topics()).await?;
        anyhow::Ok(connection)
    });
    let connections: Vec<_> = stream::iter(opening).buffer_unordered(AT_ONCE).try_collect().await?;
    figures.add("Connecting, s", began.elapsed().as_secs_f64());
    figures.add("Idle CPU of all three, ms per s", cpu_during(cluster, period).await?);
    figures.add(MEMORY, resident_mib(cluster));

    let mut writer = Writer::open(&cluster.bootstrap(), "bench", LARGE.partitions, &[])?;
    figures.add("Produce p99, ms", writer.pace(STEADY_RATE, period)?.percentile_ms(99));
    // A broker that had closed some would have had less to carry.
    for mut connection in connections {
        connection.call(&no_topics()).await?;
    }
    Ok(())
}
