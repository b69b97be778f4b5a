//! `klamm cluster`.

mod finalize;
mod permit;

use std::collections::BTreeMap;

use anyhow::Result;
use klamm_client::{Admin, BrokerDescription, ClusterDescription, QuorumDescription, QuorumMember};
use klamm_wire::NodeId;
use serde_json::{Value, json};

use crate::advice::Advised;
use crate::arguments::{ClientArgs, broker_id};
use crate::output::{Format, Report, or_dash, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make the cluster forget a broker that is drained and has stopped
    Unregister {
        #[arg(value_parser = broker_id)]
        id: NodeId,
    },
    /// Ask the controller whether brokers may be stopped, and hold its leave while they are
    #[command(subcommand)]
    Permit(permit::Action),
    /// End an upgrade: raise the feature level, after which no older release can run
    Finalize {
        /// [default: the highest that any broker supports]
        #[arg(long, value_parser = clap::value_parser!(i16).range(1..))]
        level: Option<i16>,
    },
}

pub async fn run(args: Args) -> Result<()> {
    let admin = Admin::new(args.client.config("klamm-cluster")?);
    let report = match args.action {
        None => return describe(&admin, args.client.output).await,
        Some(Action::Permit(action)) => {
            return permit::run(&admin, action, args.client.output).await;
        }
        Some(Action::Finalize { level }) => finalize::run(&admin, level).await?,
        Some(Action::Unregister { id }) => {
            admin.unregister_broker(id).await?;
            let json = json!({ "id": id.0, "unregistered": true });
            Report { text: format!("Unregistered broker {id}.\n"), json }
        }
    };
    report.print(args.client.output)
}

async fn describe(admin: &Admin, format: Format) -> Result<()> {
    let cluster = admin.describe_cluster().await?;
    // The brokers are worth seeing most of all when there is no controller to ask.
    let quorum = admin.describe_quorum().await;
    let draining = if quorum.is_ok() { Some(draining(admin).await?) } else { None };
    let level = if quorum.is_ok() { feature_level(admin).await? } else { None };
    report(&cluster, quorum.as_ref().ok(), draining.as_deref(), level).print(format)?;
    let hint = "a majority of the quorum's voters must be running and able to reach each other";
    let no_controller =
        |error| Advised { problem: format!("no controller answers: {error}"), hint };
    Ok(quorum.map(drop).map_err(no_controller)?)
}

async fn draining(admin: &Admin) -> Result<Vec<NodeId>> {
    match admin.describe_rebalance().await {
        Err(error) if error.is_unsupported() => Ok(Vec::new()),
        state => Ok(state?.brokers.iter().filter(|it| it.is_draining).map(|it| it.id).collect()),
    }
}

async fn feature_level(admin: &Admin) -> Result<Option<i16>> {
    match admin.describe_permits().await {
        Err(error) if error.is_unsupported() => Ok(None),
        state => Ok(Some(state?.feature_level)),
    }
}

/// A broker, a member of the quorum, or both.
#[derive(Default)]
struct Node<'a> {
    broker: Option<(&'a BrokerDescription, &'static str)>,
    member: Option<(&'a QuorumMember, &'static str)>,
}

fn nodes<'a>(
    cluster: &'a ClusterDescription,
    quorum: Option<&'a QuorumDescription>,
) -> BTreeMap<NodeId, Node<'a>> {
    let mut nodes = BTreeMap::<NodeId, Node>::new();
    for (brokers, state) in [(&cluster.brokers, "up"), (&cluster.fenced, "down")] {
        // Only a controller notices that a broker has stopped or started.
        let state = if quorum.is_some() { state } else { "unknown" };
        for broker in brokers {
            nodes.entry(broker.id).or_default().broker = Some((broker, state));
        }
    }
    let Some(quorum) = quorum else { return nodes };
    for (members, role) in [(&quorum.observers, "observer"), (&quorum.voters, "voter")] {
        for member in members {
            let role = if quorum.leader == Some(member.id) { "leader" } else { role };
            nodes.entry(member.id).or_default().member = Some((member, role));
        }
    }
    nodes
}

fn report(
    cluster: &ClusterDescription,
    quorum: Option<&QuorumDescription>,
    draining: Option<&[NodeId]>,
    feature_level: Option<i16>,
) -> Report {
    let is_draining = |id| draining.map(|ids| ids.contains(&id));
    let controller = quorum.and_then(|it| it.leader);
    let behind = |member: &QuorumMember| {
        Some(quorum?.high_watermark.saturating_sub(member.log_end_offset?).max(0))
    };
    let row = |(id, node): (NodeId, Node)| {
        let drain = if is_draining(id) == Some(true) { ", draining" } else { "" };
        [
            id.to_string(),
            or_dash(node.broker.map(|(it, _)| &it.address)),
            or_dash(node.broker.and_then(|(it, _)| it.rack.as_ref())),
            or_dash(node.broker.map(|(_, state)| format!("{state}{drain}"))),
            or_dash(node.member.map(|(_, role)| role)),
            or_dash(node.member.and_then(|(it, _)| behind(it))),
        ]
    };
    let up = cluster.brokers.len();
    let summary = [
        cluster.cluster_id.clone(),
        or_dash(controller),
        or_dash(quorum.map(|it| it.leader_epoch)),
        or_dash(quorum.map(|_| format!("{up} of {}", up + cluster.fenced.len()))),
        or_dash(feature_level),
    ];
    let headings = ["NODE", "ADDRESS", "RACK", "STATE", "QUORUM", "METADATA LAG"];
    let text = table(["CLUSTER", "CONTROLLER", "EPOCH", "BROKERS UP", "FEATURE LEVEL"], [summary])
        + "\n"
        + &table(headings, nodes(cluster, quorum).into_iter().map(row));

    let brokers = nodes(cluster, quorum).into_values().filter_map(|node| node.broker);
    let brokers = brokers.map(|(it, state)| {
        json!({
            "id": it.id.0,
            "address": it.address.to_string(),
            "rack": it.rack,
            "state": state,
            "draining": is_draining(it.id),
        })
    });
    let member = |it: &QuorumMember| {
        json!({
            "id": it.id.0,
            "directory_id": it.directory.to_string(),
            "log_end_offset": it.log_end_offset,
            "lag": behind(it),
        })
    };
    let json = json!({
        "cluster_id": cluster.cluster_id,
        "controller": controller.map(|id| id.0),
        "feature_level": feature_level,
        "brokers": Value::from_iter(brokers),
        "quorum": quorum.map(|it| json!({
            "epoch": it.leader_epoch,
            "high_watermark": it.high_watermark,
            "voters": Value::from_iter(it.voters.iter().map(member)),
            "observers": Value::from_iter(it.observers.iter().map(member)),
        })),
    });
    Report { text, json }
}

#[cfg(test)]
mod tests {
    use klamm_client::Address;

    use super::*;

    #[test]
    fn with_no_controller_no_broker_is_called_up() {
        let address = Address::parse_list("a:1").unwrap().remove(0);
        let brokers = vec![BrokerDescription { id: NodeId(1), address, rack: None }];
        let cluster = ClusterDescription { cluster_id: "c".into(), brokers, fenced: Vec::new() };
        let Report { text, json } = report(&cluster, None, None, None);
        assert_eq!(json["brokers"][0]["state"], "unknown");
        assert!(text.contains("a:1") && !text.contains("1 of 1"), "{text}");
    }
}
