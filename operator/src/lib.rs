//! The Klamm operator.
//!
//! Each kind has a controller whose passes observe, plan and act. Planners are pure functions, and
//! all progress is kept in Kubernetes and Kafka, so the operator may be stopped at any point.

mod backoff;
mod cluster;
mod cluster_ref;
mod consumer_properties;
mod context;
mod deletion;
mod directory;
mod error;
mod group;
mod health;
mod leader;
mod mirror;
mod moves;
mod options;
mod outage;
mod overrides;
mod pause;
mod pki;
mod report;
mod rivalry;
mod runner;
mod secrets;
mod spelling;
mod topic;
mod user;

use std::{pin::pin, sync::Arc};

use anyhow::Context as _;
use futures::future;
use kube::Client;
use tracing::info;

pub use crate::options::{Command, Options};
use crate::{context::Context, directory::Directory, health::Health, leader::Election};

/// Runs the operator until `stop`. Fails if it cannot start, or loses its leadership.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let mut stop = pin!(stop);
    let health = Health::serve(options.health_port).await?;
    let client = Client::try_default().await.context("cannot find a Kubernetes API server")?;
    let mut election = tokio::select! {
        election = Election::join(client.clone(), &options) => election?,
        () = &mut stop => return Ok(()),
    };
    // A standby is ready too: otherwise a rolling update would wait for it for ever.
    health.set_ready();

    let context = Arc::new(Context::new(client, options));
    let outcome = tokio::select! {
        lost = election.while_leading(run_controllers(&context)) => Err(lost),
        () = &mut stop => Ok(()),
    };
    info!("stopping");
    election.leave().await;
    outcome
}

/// Dropping this future cancels every pass that is under way.
async fn run_controllers(context: &Arc<Context>) {
    let scope = |namespace: Option<&str>| {
        info!(namespace = namespace.unwrap_or("(all)"), "watching");
        cluster::controller(Arc::clone(context), namespace)
    };
    // The other kinds refer across namespaces, so each has one controller for them all.
    let (users, user_changes) = Directory::watch(context);
    future::join4(
        future::join_all(context.options.scopes().into_iter().map(scope)),
        topic::controller(Arc::clone(context)),
        group::controller(Arc::clone(context), Arc::clone(&users)),
        user::controller(Arc::clone(context), users, user_changes),
    )
    .await;
}
