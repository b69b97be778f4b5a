//! `klamm groups`.

mod reports;
mod reset;
mod selection;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use klamm_client::{Admin, GroupDescription};
use serde_json::json;

use self::reset::Reset;
use self::selection::Selection;
use crate::advice::Advised;
use crate::arguments::ClientArgs;
use crate::output::Report;

const SEE_THE_GROUP: &str = "`klamm groups describe GROUP` shows its members and offsets";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the groups, with their lag
    List,
    /// Show a group's members, and its lag in each partition
    Describe(Name),
    /// Move the offsets of a group that has no members; a dry run without --execute
    ResetOffsets(Reset),
    /// Delete a group that has no members, or only its offsets in some topics
    Delete {
        #[command(flatten)]
        group: Name,
        /// Delete only the offsets in this topic, or in these partitions of it; may be repeated
        #[arg(long, short, value_name = "NAME[:0,1,...]")]
        topic: Vec<Selection>,
        /// Succeed if there is nothing to delete
        #[arg(long)]
        if_exists: bool,
    },
    /// Remove a static member that is gone, so that its partitions move at once
    RemoveMember {
        #[command(flatten)]
        group: Name,
        /// The member's group.instance.id
        #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
        instance_id: String,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Name {
    /// The group's id
    #[arg(value_name = "GROUP", value_parser = NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The same, as Kafka's tools take it
    #[arg(long, short, value_name = "GROUP", value_parser = NonEmptyStringValueParser::new())]
    group: Option<String>,
}

impl Name {
    fn get(&self) -> &str {
        self.name.as_deref().or(self.group.as_deref()).unwrap_or_default()
    }
}

pub async fn run(args: Args) -> Result<()> {
    let admin = &Admin::new(args.client.config("klamm-groups")?);
    let report = match args.action {
        Action::List => list(admin).await?,
        Action::Describe(group) => describe(admin, group.get()).await?,
        Action::ResetOffsets(reset) => reset.run(admin).await?,
        Action::Delete { group, topic, if_exists } if topic.is_empty() => {
            delete(admin, group.get(), if_exists).await?
        }
        Action::Delete { group, topic, if_exists } => {
            delete_offsets(admin, group.get(), &topic, if_exists).await?
        }
        Action::RemoveMember { group, instance_id } => {
            remove_member(admin, group.get(), &instance_id).await?
        }
    };
    report.print(args.client.output)
}

async fn list(admin: &Admin) -> Result<Report> {
    let groups = admin.list_groups().await?;
    let lags = if_measured(admin.lag_of_all_groups().await)?;
    Ok(reports::list(&groups, &lags.unwrap_or_default()))
}

async fn describe(admin: &Admin, group: &str) -> Result<Report> {
    let description = find(admin, group).await?;
    let lag = if_measured(admin.group_lag(group, &[]).await)?;
    Ok(reports::description(&description, lag.as_ref()))
}

/// Apache Kafka has groups to show as well.
fn if_measured<T>(lag: klamm_client::Result<T>) -> Result<Option<T>> {
    match lag {
        Err(error) if error.is_unsupported() => {
            tracing::warn!("lag is left out, since these brokers do not measure it");
            Ok(None)
        }
        lag => Ok(Some(lag?)),
    }
}

async fn find(admin: &Admin, group: &str) -> Result<GroupDescription> {
    Ok(admin.describe_group(group).await?.ok_or_else(|| no_such_group(group))?)
}

fn no_such_group(group: &str) -> Advised {
    let problem = format!("group {group} does not exist");
    Advised { problem, hint: "`klamm groups list` shows the groups" }
}

async fn delete(admin: &Admin, group: &str, if_exists: bool) -> Result<Report> {
    let deleted = admin.delete_group(group).await?;
    let text = match deleted {
        true => format!("Deleted group {group} and its offsets.\n"),
        false if if_exists => format!("Group {group} does not exist.\n"),
        false => return Err(no_such_group(group).into()),
    };
    Ok(Report { text, json: json!({ "group": group, "deleted": deleted }) })
}

async fn delete_offsets(
    admin: &Admin,
    group: &str,
    selections: &[Selection],
    if_exists: bool,
) -> Result<Report> {
    let mut offsets = admin.committed_offsets(group).await?;
    offsets.retain(|partition, _| selections.iter().any(|it| it.includes(partition)));
    let unmatched = selections.iter().find(|it| !offsets.keys().any(|key| it.includes(key)));
    if let (Some(selection), false) = (unmatched, if_exists) {
        find(admin, group).await?;
        let problem = format!("group {group} has no offsets in {selection}");
        return Err(Advised { problem, hint: SEE_THE_GROUP }.into());
    }
    if !offsets.is_empty() {
        admin.delete_offsets(group, &Vec::from_iter(offsets.keys().cloned())).await?;
    }
    Ok(reports::deleted_offsets(group, &offsets))
}

async fn remove_member(admin: &Admin, group: &str, instance_id: &str) -> Result<Report> {
    if !admin.remove_static_member(group, instance_id).await? {
        find(admin, group).await?;
        let problem = format!("group {group} has no member with instance id {instance_id}");
        return Err(Advised { problem, hint: SEE_THE_GROUP }.into());
    }
    Ok(Report {
        text: format!("Removed {instance_id} from group {group}. If it still runs, it rejoins.\n"),
        json: json!({ "group": group, "removed": instance_id }),
    })
}
