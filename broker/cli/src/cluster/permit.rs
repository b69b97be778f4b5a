//! `klamm cluster permit`.

use std::time::Duration;

use anyhow::Result;
use klamm_client::Admin;
use klamm_wire::NodeId;
use klamm_wire::messages::permits::{
    AlterPermitsRequest, AlterPermitsResponse, BrokerStanding, Sample, action, purpose,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::advice::Advised;
use crate::arguments::broker_id;
use crate::output::{Format, Report, node_list, nodes_json, note, or_dash, printable, table};

const ASK_EVERY: Duration = Duration::from_millis(250);

#[derive(clap::Subcommand)]
pub enum Action {
    /// Take a permit to stop these brokers together, if that is safe now
    Take(Take),
    /// Give back the permits of brokers that will not be restarted after all, whoever holds them
    Return {
        #[arg(required = true, value_name = "ID,...", value_delimiter = ',', value_parser = broker_id)]
        brokers: Vec<NodeId>,
    },
    /// Show who holds permits, and what keeps each broker from getting one
    List,
}

#[derive(clap::Args)]
pub struct Take {
    #[arg(required = true, value_name = "ID,...", value_delimiter = ',', value_parser = broker_id)]
    brokers: Vec<NodeId>,
    /// Who asks. Only the same name is granted the same permit again
    #[arg(long, value_name = "NAME", default_value = "klamm-cli")]
    holder: String,
    /// The broker will come back on an empty disk
    #[arg(long)]
    replace_disk: bool,
    /// Even if its disk holds the only copy of some records
    #[arg(long, requires = "replace_disk")]
    discard_data: bool,
    /// Ask until it is granted
    #[arg(long)]
    wait: bool,
}

pub async fn run(admin: &Admin, command: Action, format: Format) -> Result<()> {
    match command {
        Action::Take(take) => take.run(admin, format).await,
        Action::Return { brokers } => {
            let text = format!("No permit is out for broker(s) {}.\n", node_list(&brokers));
            let json = json!({ "brokers": nodes_json(&brokers), "returned": true });
            let request =
                AlterPermitsRequest { action: action::RETURN, brokers, ..Default::default() };
            admin.alter_permits(&request).await?;
            Report { text, json }.print(format)
        }
        Action::List => list(&admin.describe_permits().await?.brokers).print(format),
    }
}

impl Take {
    async fn run(self, admin: &Admin, format: Format) -> Result<()> {
        let purpose = match (self.replace_disk, self.discard_data) {
            (false, _) => purpose::RESTART,
            (true, false) => purpose::REPLACE,
            (true, true) => purpose::DISCARD,
        };
        let Self { holder, brokers, wait, .. } = self;
        let request = AlterPermitsRequest { action: action::TAKE, purpose, holder, brokers };
        let (mut answer, mut said) = (admin.alter_permits(&request).await?, None);
        while let Some(obstacle) = answer.obstacle.take_if(|_| wait) {
            if said.as_ref() != Some(&obstacle) {
                note(&format!("Waiting: {}.", printable(&obstacle)));
                said = Some(obstacle);
            }
            sleep(ASK_EVERY).await;
            answer = admin.alter_permits(&request).await?;
        }
        verdict(&request, &answer).print(format)?;
        let Some(obstacle) = &answer.obstacle else { return Ok(()) };
        let mut problem = format!("no permit: {}", printable(obstacle));
        if answer.blocking_partitions.total > 0 {
            problem += &format!("\nin the way: {}", names(&answer.blocking_partitions));
        }
        let hint =
            "--wait asks until it is granted, and `klamm cluster permit list` shows each broker";
        Err(Advised { problem, hint }.into())
    }
}

/// A refusal has no text here, since it is the command's error.
fn verdict(request: &AlterPermitsRequest, answer: &AlterPermitsResponse) -> Report {
    let mut lines = Vec::new();
    if answer.obstacle.is_none() {
        lines.push(format!("Broker(s) {} may be stopped.", node_list(&request.brokers)));
    }
    if answer.exposed_topics.total > 0 {
        let topics = names(&answer.exposed_topics);
        lines.push(format!(
            "With no replica to spare, these take no acks=all writes meanwhile: {topics}."
        ));
    }
    if answer.exposes_quorum {
        lines.push("With no voter to spare, the cluster has no controller meanwhile.".to_owned());
    }
    if answer.discarded_partitions.total > 0 {
        lines.push(format!("These may lose records: {}.", names(&answer.discarded_partitions)));
    }
    let json = json!({
        "brokers": nodes_json(&request.brokers),
        "granted": answer.obstacle.is_none(),
        "obstacle": answer.obstacle,
        "blocking_partitions": sample_json(&answer.blocking_partitions),
        "exposed_topics": sample_json(&answer.exposed_topics),
        "exposes_quorum": answer.exposes_quorum,
        "discarded_partitions": sample_json(&answer.discarded_partitions),
    });
    Report { text: lines.into_iter().map(|line| line + "\n").collect(), json }
}

fn list(brokers: &[BrokerStanding]) -> Report {
    let state = |broker: &BrokerStanding| if broker.is_up { "up" } else { "down" };
    let row = |broker: &BrokerStanding| {
        [
            broker.id.to_string(),
            format!("{}{}", state(broker), if broker.is_refilling { ", refilling" } else { "" }),
            or_dash(broker.permit_holder.as_ref()),
            broker.behind.total.to_string(),
            broker.leaderships_away.to_string(),
            broker.max_feature_level.to_string(),
            or_dash(broker.obstacle.as_ref()),
        ]
    };
    let entry = |broker: &BrokerStanding| {
        json!({
            "id": broker.id.0,
            "state": state(broker),
            "refilling": broker.is_refilling,
            "holder": broker.permit_holder,
            "behind": sample_json(&broker.behind),
            "leaderships_away": broker.leaderships_away,
            "max_feature_level": broker.max_feature_level,
            "obstacle": broker.obstacle,
        })
    };
    let headings = ["NODE", "STATE", "HOLDER", "BEHIND", "LEADERS AWAY", "MAX LEVEL", "OBSTACLE"];
    Report {
        text: table(headings, brokers.iter().map(row)),
        json: brokers.iter().map(entry).collect(),
    }
}

fn names(sample: &Sample) -> String {
    let listed = printable(&sample.names.join(", "));
    match usize::try_from(sample.total).unwrap_or(0).saturating_sub(sample.names.len()) {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

fn sample_json(sample: &Sample) -> Value {
    json!({ "names": sample.names, "total": sample.total })
}
