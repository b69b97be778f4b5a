//! Certificates from Secrets of the user's own, and those that have expired.

use anyhow::{Context, Result, ensure};
use klamm_crds::{KafkaCluster, PAUSED_ANNOTATION, Topic};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use serde_json::{Value, json};

use crate::harness::{
    Namespace, WatchedLoad, eventually,
    manifest::{self, CLUSTER},
    node_fault_scenario, placement, scenario,
    security::{self, Outsider},
    status,
};

/// As cert-manager writes one, from a new authority.
fn certificate(name: &str, hosts: Vec<String>, last_year: i32) -> Result<Value> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let (mut leaf, key) = (CertificateParams::new(hosts)?, KeyPair::generate()?);
    leaf.not_after = date_time_ymd(last_year, 1, 1);
    Ok(
        json!({"tls.crt": leaf.signed_by(&key, &authority)?.pem(), "tls.key": key.serialize_pem(), "ca.crt": authority.pem()}),
    )
}

fn outside() -> Value {
    json!({"name": "out", "port": 9094, "type": "NodePort", "tls": true, "authentication": "None"})
}

async fn servers(namespace: &Namespace) -> Result<String> {
    let listener = status::now(namespace).await?.listeners.pop();
    listener.and_then(|it| it.bootstrap_servers).context("no address")
}

/// Waits until a client that trusts only `authority` reaches this many brokers, each at its address.
async fn until_all_answer(
    namespace: &Namespace,
    authority: &str,
    topic: &str,
    brokers: usize,
) -> Result<()> {
    let settings = format!(
        "security.protocol=SSL\nssl.truststore.certificates={}\n",
        authority.replace('\n', " ")
    );
    namespace
        .apply(manifest::topic(topic, json!({"partitions": brokers, "replicationFactor": 1})))
        .await?;
    namespace.ready::<Topic>(topic).await?;
    let client = Outsider::new(&servers(namespace).await?, settings)?;
    for partition in 0..brokers {
        let produce = [
            "produce",
            "--topic",
            topic,
            "--partition",
            &partition.to_string(),
            "--retry-timeout=3s",
        ];
        eventually("a write from outside succeeds", async || {
            client.klamm(&produce).run_with_input("a\n").await
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn secrets_come_change_and_go_with_no_restart() -> Result<()> {
    node_fault_scenario("brought", async |namespace, _| {
        let plain = json!({"name": "plain", "port": 9092});
        let client = WatchedLoad::prepare(
            namespace,
            json!({"replicas": 3, "listeners": [plain, outside()]}),
        )
        .await?;
        let (load, before) =
            (WatchedLoad::start(&client, 0).await?, placement::processes(namespace).await?);
        let own = security::secret(namespace, "main-certificates").await?;

        namespace
            .edit::<KafkaCluster>(
                CLUSTER,
                json!({"certificates": {"brokerSecret": {"name": "own"}}}),
            )
            .await?;
        namespace.not_ready::<KafkaCluster>(CLUSTER, "InvalidCertificate").await?;
        for name in ["first", "second"] {
            let brought = certificate(name, Vec::new(), 2099)?;
            security::put_secret(namespace, "own", brought.clone()).await?;
            security::until_brokers_trust(namespace, |trusted| brought["ca.crt"] == trusted)
                .await?;
        }
        namespace.edit::<KafkaCluster>(CLUSTER, json!({"certificates": null})).await?;
        security::until_brokers_trust(namespace, |trusted| own["ca.crt"] == trusted).await?;

        let nodes = servers(namespace).await?;
        let nodes = nodes.split(',').filter_map(|it| Some(it.rsplit_once(':')?.0.to_owned()));
        let (brought, mut listener) = (certificate("public", nodes.collect(), 2099)?, outside());
        security::put_secret(namespace, "public", brought.clone()).await?;
        listener["certificateSecret"] = json!({"name": "public"});
        namespace.edit::<KafkaCluster>(CLUSTER, json!({"listeners": [plain, listener]})).await?;
        until_all_answer(namespace, brought["ca.crt"].as_str().context("no text")?, "three", 3)
            .await?;

        namespace
            .edit::<KafkaCluster>(CLUSTER, json!({"listeners": [plain, outside()], "replicas": 4}))
            .await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        until_all_answer(namespace, &own["clients-ca.crt"], "four", 4).await?;
        let after = placement::processes(namespace).await?;
        ensure!(
            before.iter().all(|it| after.iter().any(|now| now == it)),
            "{before:?} became {after:?}"
        );
        load.finish().await.map(drop)
    })
    .await
}

#[tokio::test]
async fn brokers_whose_certificates_have_expired_heal() -> Result<()> {
    scenario("expired", async |namespace| {
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        namespace.annotate::<KafkaCluster>(CLUSTER, PAUSED_ANNOTATION, Some("true")).await?;
        namespace.not_ready::<KafkaCluster>(CLUSTER, "Paused").await?;
        let patch = json!({"stringData": certificate("old", Vec::new(), 2020)?}).to_string();
        namespace.kubectl(&["patch", "secret", "main-certificates", "-p", &patch]).run().await?;
        namespace.kubectl(&["delete", "pods", "--all"]).run().await?;
        for broker in namespace.brokers().await? {
            eventually(&format!("{broker} cannot reach the others"), async || {
                let log = namespace.kubectl(&["logs", &broker]).run().await?;
                ensure!(log.to_lowercase().contains("expired"), "{log}");
                Ok(())
            })
            .await?;
        }

        let before = placement::processes(namespace).await?;
        namespace.annotate::<KafkaCluster>(CLUSTER, PAUSED_ANNOTATION, None).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        assert_eq!((before.len(), placement::processes(namespace).await?), (3, before));
        Ok(())
    })
    .await
}
