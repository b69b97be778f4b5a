//! Under load, a release with a higher feature level is tried, rolled back, and then taken for good.

use anyhow::Result;
use klamm_crds::KafkaCluster;
use serde_json::json;

use crate::harness::{
    Restarts, WatchedLoad,
    manifest::{CLUSTER, broker_image},
    node_fault_scenario, placement, status,
};

#[tokio::test]
async fn the_level_is_finalized_last_and_a_rollback_works_until_then() -> Result<()> {
    node_fault_scenario("upgraded", async |namespace, _| {
        let client = WatchedLoad::prepare(namespace, json!({"replicas": 3})).await?;
        let load = WatchedLoad::start(&client, 0).await?;
        let restarts = Restarts::watch(namespace).await?;
        let brokers = namespace.brokers().await?;
        let (old, next) = (broker_image(""), broker_image("-next"));
        let edit = async |spec| namespace.edit::<KafkaCluster>(CLUSTER, spec).await;

        // Not pinned, but taken back while the two releases run side by side.
        edit(json!({"image": next})).await?;
        restarts.until_stops(2).await?;
        edit(json!({"image": old})).await?;
        restarts.until_rest(3).await?.assert_one_at_a_time();
        assert_eq!(status::after_a_pass(namespace).await?.feature_level, Some(1));

        for image in [&next, &old, &next] {
            edit(json!({"image": image, "featureLevel": 1})).await?;
            let roll = restarts.until_rest(3).await?;
            roll.assert_one_at_a_time();
            roll.assert_each_once(&brokers);
            assert_eq!(status::after_a_pass(namespace).await?.feature_level, Some(1));
        }

        let before = placement::processes(namespace).await?;
        edit(json!({"featureLevel": null})).await?;
        status::until_feature_level(namespace, 2).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        assert_eq!(placement::processes(namespace).await?, before);

        // Now it is too late, which costs one broker until the edit is taken back.
        edit(json!({"image": old})).await?;
        namespace.until_told::<KafkaCluster>(CLUSTER, "feature level").await?;
        load.goes_on_for(2).await?;
        edit(json!({"image": next})).await?;
        let roll = restarts.until_rest(2).await?;
        roll.assert_one_at_a_time();
        assert_eq!(roll.stopped, [roll.stopped[0].as_str(); 2]);
        load.finish().await.map(drop)
    })
    .await
}
