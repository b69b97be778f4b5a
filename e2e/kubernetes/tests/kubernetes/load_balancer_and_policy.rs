//! The objects behind a LoadBalancer listener and a network policy. The test stands in for the
//! cloud, and sends no traffic to the addresses that it makes up.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{core::v1::Service, networking::v1::NetworkPolicy};
use klamm_crds::KafkaCluster;
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use crate::harness::{
    KafkaClient, Namespace, chart, eventually,
    manifest::{self, CLUSTER},
    placement, scenario, status,
};

async fn assign(namespace: &Namespace, service: &str, host: &str) -> Result<()> {
    let patch =
        Patch::Merge(json!({"status": {"loadBalancer": {"ingress": [{"hostname": host}]}}}));
    namespace.api::<Service>().patch_status(service, &PatchParams::default(), &patch).await?;
    Ok(())
}

#[tokio::test]
async fn services_and_a_policy_are_written_followed_and_removed() -> Result<()> {
    scenario("balancer", async |namespace| {
        namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        let before = placement::processes(namespace).await?;

        // With a class that nobody serves, no real cloud makes a balancer either.
        let service = json!({
            "loadBalancerClass": "klamm.dev/test",
            "loadBalancerSourceRanges": ["192.0.2.0/24"],
            "annotations": {"dns": "b{id}"},
        });
        let peer = json!({"ipBlock": {"cidr": "192.0.2.0/24"}});
        let cloud = json!({
            "name": "cloud", "port": 9094, "type": "LoadBalancer", "tls": true,
            "authentication": "Scram", "service": service, "allowFrom": [peer],
        });
        let listeners = json!([{"name": "client", "port": 9092}, cloud]);
        let edit = json!({"listeners": listeners, "networkPolicy": {"enabled": true}});
        namespace.edit::<KafkaCluster>(CLUSTER, edit).await?;
        namespace.not_ready::<KafkaCluster>(CLUSTER, "AddressPending").await?;
        status::after_a_pass(namespace).await?;
        assert_eq!(placement::processes(namespace).await?, before);
        let own = json!(namespace.api::<Service>().get("main-cloud-0").await?);
        assert_eq!(
            [&own["spec"]["type"], &own["metadata"]["annotations"]["dns"]],
            ["LoadBalancer", "b0"]
        );
        assert_eq!(own["spec"]["loadBalancerSourceRanges"], service["loadBalancerSourceRanges"]);
        assert_eq!(
            own["spec"]["selector"]["statefulset.kubernetes.io/pod-name"],
            namespace.brokers().await?[0]
        );

        assign(namespace, "main-cloud-bootstrap", "kafka.invalid").await?;
        for host in ["first.invalid", "second.invalid"] {
            assign(namespace, "main-cloud-0", host).await?;
            eventually(&format!("the broker gives out {host}"), async || {
                let told = client.broker_settings("advertised.listeners").await?;
                ensure!(
                    told.len() == 1 && told[0].contains(&format!("CLOUD://{host}:9094")),
                    "{told:?}"
                );
                Ok(())
            })
            .await?;
        }
        let listeners =
            namespace.ready::<KafkaCluster>(CLUSTER).await?.status.context("no status")?.listeners;
        assert_eq!(listeners[1].bootstrap_servers.as_deref(), Some("kafka.invalid:9094"));

        let policy = namespace.api::<NetworkPolicy>().get("main-brokers").await?;
        let rules = &json!(policy)["spec"]["ingress"];
        assert_eq!(
            rules[0]["from"],
            json!([{"podSelector": json!(policy)["spec"]["podSelector"]}])
        );
        let port = |rule: usize, at: usize| &rules[rule]["ports"][at]["port"];
        assert_eq!([port(0, 0), port(0, 1), port(4, 0)], [9091, 9093, 9094]);
        assert_eq!(rules[4]["from"][0], peer);
        let operator = &rules[1]["from"][1];
        let labels = chart::operator_pod(&namespace.client).await?.labels().clone();
        let name = "app.kubernetes.io/name";
        assert_eq!(operator["podSelector"]["matchLabels"], json!({name: labels[name]}));
        assert_eq!(
            operator["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"],
            chart::NAMESPACE
        );

        namespace
            .edit::<KafkaCluster>(CLUSTER, json!({"listeners": null, "networkPolicy": null}))
            .await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        let left =
            namespace.kubectl(&["get", "services,networkpolicies", "-o", "name"]).run().await?;
        assert_eq!(left, "service/main-bootstrap\nservice/main-brokers\n");
        Ok(())
    })
    .await
}
