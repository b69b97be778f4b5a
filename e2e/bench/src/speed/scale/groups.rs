//! Many groups of one member each, played by raw requests in the classic protocol.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use klamm_client::{Connection, GroupState, TopicDescription};
use klamm_local_tests::Cluster;
use klamm_wire::ErrorCode;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupRequestAssignment};
use tokio::time::sleep_until;

use super::{MEMORY, Pair};
use crate::brokers::{self, connect, settled};
use crate::options::Options;
use crate::report::{Figures, milliseconds};
use crate::usage::{CpuMeter, resident_mib};
use crate::wait::{succeeded, until};

const AT_ONCE: usize = 50;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);

pub async fn run(options: &Options) -> Result<()> {
    let note = "Each group is one member, played by raw requests on a connection of its own, with \
                no initial rebalance delay. Once stable, it sends a heartbeat and commits every 3 s.";
    let pair = Pair { title: "Groups", note, smaller: options.groups };
    pair.run(options, async |size, figures| measure(size, options.period(), figures).await).await
}

async fn measure(size: u32, period: Duration, figures: &mut Figures) -> Result<()> {
    let cluster = &brokers::settings().set("group.initial.rebalance.delay.ms", 0).start().await;
    let topic = &cluster.create_topic("bench", 1, &[]).await;
    create_offsets_topic(cluster).await?;

    let meter = CpuMeter::start(cluster)?;
    let joining = (0..size).map(async |number| {
        let group = format!("group-{number}");
        let mut member = until("a group", async || Member::join(cluster, &group).await).await?;
        member.commit(topic).await?;
        anyhow::Ok(member)
    });
    let members: Vec<_> = stream::iter(joining).buffer_unordered(AT_ONCE).try_collect().await?;
    figures.add("Until all are stable and have committed, s", meter.elapsed().as_secs_f64());
    figures.add("CPU of all three for that, ms", milliseconds(meter.used()?));

    let (meter, began) = (CpuMeter::start(cluster)?, Instant::now());
    let staying = members.into_iter().zip(0..).map(async |(mut member, number)| {
        let mut due = began + HEARTBEAT_INTERVAL * number / size;
        while due < began + period {
            sleep_until(due.into()).await;
            member.heartbeat().await?;
            member.commit(topic).await?;
            due += HEARTBEAT_INTERVAL;
        }
        anyhow::Ok(member)
    });
    let members = try_join_all(staying).await?;
    figures.add("Stable: CPU of all three, ms per s", meter.ms_per_second()?);
    figures.add(MEMORY, resident_mib(cluster));
    let groups = cluster.admin().list_groups().await?;
    let stable = groups.iter().filter(|group| group.state == GroupState::Stable).count();
    ensure!(stable == members.len(), "{stable} of {size} groups are stable");
    Ok(())
}

/// The first group of a cluster would pay for it.
pub async fn create_offsets_topic(cluster: &Cluster) -> Result<()> {
    cluster.admin().committed_offsets("first").await?;
    settled(cluster).await
}

struct Member {
    coordinator: Connection,
    group_id: String,
    member_id: String,
    generation_id: i32,
    offset: i64,
}

impl Member {
    async fn join(cluster: &Cluster, group: &str) -> Result<Self> {
        let find =
            FindCoordinatorRequest { coordinator_keys: vec![group.into()], ..Default::default() };
        let found = connect(&cluster.nodes()[0]).await?.call(&find).await?.coordinators;
        let found = found.first().context("an empty response")?;
        succeeded(found.error_code)?;
        let mut coordinator = connect(cluster.node(found.node_id)).await?;

        let mut join = JoinGroupRequest {
            group_id: group.into(),
            session_timeout_ms: 45_000,
            rebalance_timeout_ms: 300_000,
            protocol_type: "bench".into(),
            protocols: vec![JoinGroupRequestProtocol { name: "all".into(), metadata: "".into() }],
            ..Default::default()
        };
        let mut joined = coordinator.call(&join).await?;
        if joined.error_code == ErrorCode::MEMBER_ID_REQUIRED {
            join.member_id = joined.member_id;
            joined = coordinator.call(&join).await?;
        }
        succeeded(joined.error_code)?;

        let (member_id, generation_id) = (joined.member_id, joined.generation_id);
        let share =
            SyncGroupRequestAssignment { member_id: member_id.clone(), assignment: "all".into() };
        let sync = SyncGroupRequest {
            group_id: group.into(),
            generation_id,
            member_id: member_id.clone(),
            assignments: vec![share],
            ..Default::default()
        };
        succeeded(coordinator.call(&sync).await?.error_code)?;
        Ok(Self { coordinator, group_id: group.into(), member_id, generation_id, offset: 0 })
    }

    async fn heartbeat(&mut self) -> Result<()> {
        let request = HeartbeatRequest {
            group_id: self.group_id.clone(),
            generation_id: self.generation_id,
            member_id: self.member_id.clone(),
            group_instance_id: None,
        };
        succeeded(self.coordinator.call(&request).await?.error_code)
    }

    async fn commit(&mut self, topic: &TopicDescription) -> Result<()> {
        self.offset += 1;
        let partition =
            OffsetCommitRequestPartition { committed_offset: self.offset, ..Default::default() };
        let request = OffsetCommitRequest {
            group_id: self.group_id.clone(),
            generation_id_or_member_epoch: self.generation_id,
            member_id: self.member_id.clone(),
            topics: vec![OffsetCommitRequestTopic {
                name: topic.name.clone(),
                topic_id: topic.id,
                partitions: vec![partition],
            }],
            ..Default::default()
        };
        let topics = self.coordinator.call(&request).await?.topics;
        let answer = topics.first().and_then(|it| it.partitions.first());
        succeeded(answer.context("an empty response")?.error_code)
    }
}
