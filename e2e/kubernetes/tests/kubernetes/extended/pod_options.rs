//! `spec.pod` reaches the brokers' pods, and leaves what the operator needs there in place.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{DEFAULT_TOPOLOGY_KEY, KafkaCluster};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::harness::{
    Restarts,
    manifest::{self, CLUSTER},
    scenario,
};

fn has(list: &Value, item: &Value) -> bool {
    list.as_array().is_some_and(|list| list.contains(item))
}

#[tokio::test]
async fn options_are_added_and_removed_by_a_restart() -> Result<()> {
    scenario("pod-options", async |namespace| {
        let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 7});
        namespace.apply_class(class).await?;
        namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
        let restarts = Restarts::watch(namespace).await?;
        let broker = async || namespace.of_the_cluster::<Pod>().await?.pop().context("no pod");
        let plain = broker().await?;

        let toleration = json!({"key": "dedicated", "operator": "Exists", "effect": "NoSchedule"});
        let has_arch = json!({"key": "kubernetes.io/arch", "operator": "Exists"});
        let required = "requiredDuringSchedulingIgnoredDuringExecution";
        let from_field = json!({"fieldRef": {"fieldPath": "metadata.namespace"}});
        let options = json!({
            "labels": {"team": "payments"},
            "annotations": {"example.com/note": "a: b"},
            "env": [{"name": "GREETING", "value": "hello"}, {"name": "HOME_TOWN", "valueFrom": from_field}],
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [toleration],
            "affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": [{"matchExpressions": [has_arch]}]}}},
            "priorityClassName": namespace.name,
        });
        namespace.edit::<KafkaCluster>(CLUSTER, json!({"pod": options})).await?;
        assert_eq!(restarts.until_rest(1).await?.stopped.len(), 1);

        let pod = broker().await?;
        assert_eq!(pod.labels()["team"], "payments");
        assert_eq!(pod.annotations()["example.com/note"], "a: b");
        let print = ["exec", &pod.name_any(), "--", "sh", "-c", "echo $GREETING $HOME_TOWN"];
        assert_eq!(namespace.kubectl(&print).run().await?, format!("hello {}\n", namespace.name));
        let spec = json!(pod.spec);
        assert_eq!((&spec["nodeSelector"], &spec["priority"]), (&options["nodeSelector"], &json!(7)));
        assert!(has(&spec["tolerations"], &toleration), "{spec}");
        // Terms are alternatives, so a second one would let the broker leave its zone.
        let terms = &spec["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"];
        let demands = &terms[0]["matchExpressions"];
        assert!(terms[1].is_null() && has(demands, &has_arch), "{terms}");
        assert!(demands.to_string().contains(DEFAULT_TOPOLOGY_KEY), "{terms}");

        namespace.edit::<KafkaCluster>(CLUSTER, json!({"pod": null})).await?;
        assert_eq!(restarts.until_rest(1).await?.stopped.len(), 1);
        assert_eq!(broker().await?.labels(), plain.labels());
        Ok(())
    })
    .await
}
