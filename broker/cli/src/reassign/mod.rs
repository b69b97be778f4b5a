//! `klamm reassign`.

mod file;
mod goal;
mod progress;
mod reports;
mod throttle;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use klamm_client::Admin;
use klamm_wire::NodeId;
use klamm_wire::messages::rebalance::{AlterRebalanceRequest, action};

use self::goal::Goal;
use self::throttle::Throttle;
use crate::advice::Advised;
use crate::arguments::{ClientArgs, broker_id};
use crate::output::{Report, note};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the moves that `execute` would make, and change nothing
    Plan {
        #[command(flatten)]
        goal: Goal,
        /// Also write them to this file, in Kafka's reassignment JSON
        #[arg(long, value_name = "FILE")]
        to_file: Option<PathBuf>,
    },
    /// Move partitions, and wait until they have arrived. With no goal, balance the cluster
    Execute(Execute),
    /// Show how far the moves have come, and what each broker holds
    Status {
        /// First wait until nothing is left to move
        #[arg(long)]
        wait: bool,
    },
    /// Change the throttle of the rebalance that is running
    Throttle {
        /// Bytes a second into or out of any one broker, such as 20MB, 50Mi or unlimited
        rate: Throttle,
    },
    /// Take back every move that is under way, and start no more
    Cancel {
        /// Also stop draining these brokers
        #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = broker_id)]
        undrain: Vec<NodeId>,
    },
}

#[derive(clap::Args)]
struct Execute {
    #[command(flatten)]
    goal: Goal,
    /// Bytes a second into or out of any one broker, such as 20MB, 50Mi or unlimited [default:
    /// that of the rebalance that is running, or 50Mi]
    #[arg(long, value_name = "RATE")]
    throttle: Option<Throttle>,
    /// First save where the partitions are to this new file, for `execute --file`
    #[arg(long, value_name = "FILE")]
    rollback_file: Option<PathBuf>,
    /// Return once the moves have been accepted
    #[arg(long)]
    no_wait: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let admin = Admin::new(args.client.config("klamm-reassign")?);
    let report = match args.action {
        Action::Plan { goal, to_file } => plan(&admin, &goal, to_file).await?,
        Action::Execute(execute) => execute.run(&admin).await?,
        Action::Status { wait } => {
            if wait {
                progress::follow(&admin, 0).await?;
            }
            status(&admin).await?
        }
        Action::Throttle { rate } => change_throttle(&admin, rate).await?,
        Action::Cancel { undrain } => cancel(&admin, &undrain).await?,
    };
    report.print(args.client.output)
}

async fn plan(admin: &Admin, goal: &Goal, to_file: Option<PathBuf>) -> Result<Report> {
    let request = goal.request(admin, &admin.describe_rebalance().await?).await?;
    let moves = goal::preview(admin, &request).await?;
    if let Some(path) = to_file {
        file::write(&path, &file::targets_of(&moves))?;
    }
    Ok(reports::plan(&moves))
}

async fn status(admin: &Admin) -> Result<Report> {
    let state = admin.describe_rebalance().await?;
    let mut moves = admin.list_reassignments().await?;
    // The controller's word is the newer one.
    moves.retain(|_, _| state.moving_partitions > 0);
    Ok(reports::status(&state, &moves))
}

async fn change_throttle(admin: &Admin, rate: Throttle) -> Result<Report> {
    if !admin.describe_rebalance().await?.is_running {
        let hint = "`klamm reassign execute --throttle RATE` starts one. Moves that Kafka's tools \
                    started obey Kafka's throttle settings";
        return Err(Advised { problem: "no rebalance is running".into(), hint }.into());
    }
    let request =
        AlterRebalanceRequest { action: action::THROTTLE, throttle: rate.0, ..Default::default() };
    admin.alter_rebalance(&request).await?;
    Ok(reports::throttled(rate))
}

async fn cancel(admin: &Admin, undrain: &[NodeId]) -> Result<Report> {
    let before = admin.describe_rebalance().await?;
    let drain = goal::draining(&before, &[], undrain)?;
    let request = AlterRebalanceRequest { action: action::CANCEL, drain, ..Default::default() };
    admin.alter_rebalance(&request).await?;
    Ok(reports::cancelled(&before, &admin.describe_rebalance().await?))
}

impl Execute {
    async fn run(self, admin: &Admin) -> Result<Report> {
        let before = admin.describe_rebalance().await?;
        // Someone who only wants another throttle must not set the whole cluster moving.
        if self.goal.is_implicit() && before.is_running && !before.evens_out {
            let hint = "--balance adds balancing to it, `klamm reassign throttle RATE` changes its \
                        throttle, and `klamm reassign status --wait` follows it";
            return Err(Advised { problem: "a rebalance is running already".into(), hint }.into());
        }
        let mut request = self.goal.request(admin, &before).await?;
        request.throttle = self.throttle.map_or(request.throttle, |rate| rate.0);
        let moves = goal::preview(admin, &request).await?;
        if let Some(path) = &self.rollback_file {
            file::write_new(path, &goal::rollback(admin, &request).await?)?;
        }
        admin.alter_rebalance(&request).await?;
        if self.no_wait {
            return Ok(reports::started(&moves));
        }
        note(&reports::summary(&moves));
        progress::follow(admin, reports::bytes_of(&moves)).await?;

        // A script that goes on to remove a broker must not take a cancellation for success.
        let required = AlterRebalanceRequest { even_out: false, ..request };
        let unmade = goal::preview(admin, &required).await?.len();
        ensure!(
            unmade == 0,
            "the rebalance was cancelled or changed, with {unmade} move(s) unmade"
        );
        status(admin).await
    }
}
