//! Under load, the operator is killed, upgraded and uninstalled, in mid-roll and at rest.

use anyhow::Result;
use klamm_crds::{KafkaCluster, RESTART_ANNOTATION};
use kube::ResourceExt;
use serde_json::json;

use crate::harness::{
    Killer, Namespace, Restarts, WatchedLoad, chart, chart_scenario, manifest::CLUSTER, placement,
    status,
};

#[tokio::test]
async fn the_next_operator_takes_a_roll_up_where_it_was() -> Result<()> {
    chart_scenario("interrupted", async |namespace| {
        chart::install(&[]).await?;
        let client = WatchedLoad::prepare(namespace, json!({"replicas": 3})).await?;
        let load = WatchedLoad::start(&client, 0).await?;
        let restarts = Restarts::watch(namespace).await?;

        let operator = chart::operator_pod(&namespace.client).await?;
        let killer = Killer::stand_by(namespace, &operator).await?;
        interrupt_a_roll(namespace, &restarts, "killed", async || {
            killer.kill().await?;
            killer.confirm().await
        })
        .await?;

        interrupt_a_roll(namespace, &restarts, "upgraded", async || {
            chart::install(&["logLevel=debug"]).await
        })
        .await?;
        assert!(!chart::operator_pods().await?.contains(&operator.name_any()));

        interrupt_a_roll(namespace, &restarts, "uninstalled", async || {
            chart::uninstall().await?;
            load.goes_on_for(5).await?;
            chart::install(&[]).await
        })
        .await?;

        let at_rest = placement::processes(namespace).await?;
        chart::install(&["brokerImage.tag=newer"]).await?;
        status::after_a_pass(namespace).await?;
        chart::uninstall().await?;
        load.goes_on_for(5).await?;
        assert_eq!(placement::processes(namespace).await?, at_rest);
        load.finish().await.map(drop)
    })
    .await
}

async fn interrupt_a_roll(
    namespace: &Namespace,
    restarts: &Restarts<'_>,
    name: &str,
    interrupt: impl AsyncFnOnce() -> Result<()>,
) -> Result<()> {
    namespace.annotate::<KafkaCluster>(CLUSTER, RESTART_ANNOTATION, Some(name)).await?;
    restarts.until_stops(1).await?;
    interrupt().await?;
    let roll = restarts.until_rest(3).await?;
    roll.assert_one_at_a_time();
    roll.assert_each_once(&namespace.brokers().await?);
    roll.assert_controller_among_the_last(1);
    assert_eq!(status::now(namespace).await?.restarted_for.as_deref(), Some(name));
    Ok(())
}
