//! A cluster with TLS, users and ACLs, whose authorities are replaced while clients go on.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{ConsumerGroup, KafkaCluster, RENEW_ANNOTATION, RESTART_ANNOTATION, Topic, User};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::harness::{
    Namespace, Restarts, WatchedLoad, chart,
    command::kubectl,
    eventually,
    manifest::{self, CLUSTER},
    node_fault_scenario, placement,
    security::{self, Outsider, WRONG_PASSWORD, allow, assert_refused},
    status,
};

const TOPIC: &str = "orders";
const READER: &str = "reader-0";

fn spec() -> Value {
    json!({
        "replicas": 3,
        "listeners": [
            {"name": "plain", "port": 9092},
            {"name": "outside", "port": 9094, "type": "NodePort", "tls": true, "authentication": "Scram"},
            {"name": "mutual", "port": 9095, "tls": true, "authentication": "Certificate"},
        ],
        // For the watched load, whose librdkafka is built without TLS.
        "authorization": {"enabled": true, "superUsers": ["ANONYMOUS"]},
        "certificates": {"clientGrace": "10s"},
    })
}

#[tokio::test]
async fn only_users_get_in_and_authorities_are_replaced_unnoticed() -> Result<()> {
    node_fault_scenario("secured", async |namespace, _| {
        let client = WatchedLoad::prepare(namespace, spec()).await?;
        namespace.apply(manifest::topic(TOPIC, json!({"partitions": 3}))).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        let outsider = an_outsider_does_what_its_acls_allow(namespace).await?;
        a_workload_reads_with_its_users_certificate(namespace).await?;
        an_ordinary_pod_is_no_broker(namespace).await?;

        let load = WatchedLoad::start(&client, 0).await?;
        let old_certificate = security::secret(namespace, "reader-credentials").await?;
        let written = authorities_are_replaced(namespace, &outsider).await?;
        load.goes_on_for(1).await?;
        a_broker_rejoins_with_the_new_certificates(namespace).await?;
        load.finish().await?;

        let outsider = Outsider::of(namespace, "shop").await?;
        assert_eq!(outsider.read(TOPIC, written).await?.len(), written);
        outsider.write(TOPIC, "last\n").await?;
        until_the_workload_reads(namespace, "last").await?;
        let trust = security::secret(namespace, "reader-credentials").await?.remove("ca.crt");
        let old = tls_settings(&trust.context("no ca.crt")?, Some(&old_certificate));
        // The workload may still be rolling for its last Secret.
        eventually("the user's old certificate is refused", async || {
            assert_refused(from_the_pod(namespace, 9095, &old).await, "does not trust")
        })
        .await?;

        no_secret_is_told(namespace).await?;
        namespace.remove::<User>("shop").await?;
        outsider.until_refused(WRONG_PASSWORD).await
    })
    .await
}

async fn an_outsider_does_what_its_acls_allow(namespace: &Namespace) -> Result<Outsider> {
    let acls = [allow("Topic", TOPIC, &["Read", "Write"])];
    namespace
        .apply(manifest::user("shop", json!({"acls": acls, "quotas": {"produce": "50M"}})))
        .await?;
    let outsider = Outsider::of(namespace, "shop").await?;
    ensure!(outsider.settings.contains("security.protocol=SASL_SSL"));
    ensure!(
        !outsider.servers.contains("svc") && !outsider.servers.contains(":9094"),
        "{}",
        outsider.servers
    );
    // A certificate gets the nodes' addresses once the pods are placed.
    for server in outsider.servers.split(',') {
        let through = Outsider::new(server, outsider.settings.clone())?;
        let list = async || through.klamm(&["topics", "list", "--retry-timeout=3s"]).run().await;
        let topics = eventually(&format!("{server} lets the user in"), list).await?;
        ensure!(topics.contains(TOPIC) && !topics.contains(WatchedLoad::TOPIC), "{topics}");
    }
    outsider.write(TOPIC, "a\nb\nc\n").await?;
    assert_eq!(outsider.read(TOPIC, 3).await?, ["a", "b", "c"]);
    assert_refused(outsider.write(WatchedLoad::TOPIC, "x\n").await, "TOPIC_AUTHORIZATION_FAILED")?;
    let guesser =
        Outsider::new(&outsider.servers, outsider.settings.replace("password=\"", "password=\"x"))?;
    guesser.until_refused(WRONG_PASSWORD).await?;

    let broker = &namespace.brokers().await?[0];
    let list = [
        "exec",
        broker,
        "--",
        "klamm",
        "quotas",
        "list",
        "-o=json",
        "--command-config=/etc/klamm/admin.properties",
    ];
    let quotas = namespace.kubectl(&list).run().await?;
    ensure!(quotas.contains("shop") && quotas.contains("50000000"), "{quotas}");
    Ok(outsider)
}

async fn a_workload_reads_with_its_users_certificate(namespace: &Namespace) -> Result<()> {
    let mut group = manifest::consumer_group("reader", TOPIC);
    let mut pod = manifest::idle_pod("app")["spec"].take();
    pod["terminationGracePeriodSeconds"] = json!(30);
    pod["containers"][0]["image"] = json!(manifest::broker_image(""));
    pod["containers"][0]["command"] = json!(["klamm", "consume", "--from-beginning"]);
    group["spec"]["workload"] = json!({"user": "reader", "template": {"spec": pod}});
    namespace.apply(group).await?;
    namespace.not_ready::<ConsumerGroup>("reader", "UserNotFound").await?;

    let acls = [allow("Topic", TOPIC, &["Read"]), allow("Group", "reader", &["Read"])];
    namespace
        .apply(manifest::user("reader", json!({"authentication": "Certificate", "acls": acls})))
        .await?;
    namespace.ready::<ConsumerGroup>("reader").await?;
    until_the_workload_reads(namespace, "c").await
}

async fn until_the_workload_reads(namespace: &Namespace, record: &str) -> Result<()> {
    eventually(&format!("the workload has read {record:?}"), async || {
        let log = namespace.kubectl(&["logs", READER, "-c", "app"]).run().await?;
        ensure!(log.lines().any(|line| line == record), "{log}");
        Ok(())
    })
    .await
}

type Entries = std::collections::BTreeMap<String, String>;

/// They accept the broker, so that only the broker can refuse.
fn tls_settings(trust: &str, identity: Option<&Entries>) -> String {
    let mut lines = vec![
        ("security.protocol", "SSL"),
        ("ssl.endpoint.identification.algorithm", ""),
        ("ssl.truststore.certificates", trust),
    ];
    if let Some(identity) = identity {
        lines.extend([
            ("ssl.keystore.certificate.chain", &*identity["tls.crt"]),
            ("ssl.keystore.key", &identity["tls.key"]),
        ]);
    }
    lines
        .into_iter()
        .map(|(name, value)| format!("{name}={}\n", value.replace('\n', " ")))
        .collect()
}

async fn from_the_pod(namespace: &Namespace, port: u16, settings: &str) -> Result<String> {
    let script = format!(
        "cat >/tmp/settings && klamm topics list --retry-timeout=1s --command-config /tmp/settings \
         --bootstrap-server {CLUSTER}-brokers:{port}"
    );
    namespace
        .kubectl(&["exec", "-i", READER, "-c", "app", "--", "sh", "-c", &script])
        .run_with_input(settings)
        .await
}

async fn an_ordinary_pod_is_no_broker(namespace: &Namespace) -> Result<()> {
    let brokers = security::secret(namespace, "main-certificates").await?;
    let (user, trust) =
        (security::secret(namespace, "reader-credentials").await?, &brokers["ca.crt"]);
    for port in [9090, 9091, 9093] {
        assert_refused(from_the_pod(namespace, port, "").await, "ApiVersions")?;
        assert_refused(
            from_the_pod(namespace, port, &tls_settings(trust, None)).await,
            "asks for a client certificate",
        )?;
        assert_refused(
            from_the_pod(namespace, port, &tls_settings(trust, Some(&user))).await,
            "does not trust",
        )?;
    }
    // Nothing but the certificate keeps the pod out.
    let as_a_broker = tls_settings(trust, Some(&brokers));
    let topics = eventually("the brokers' certificate is let in", async || {
        from_the_pod(namespace, 9091, &as_a_broker).await
    })
    .await?;
    ensure!(topics.contains(WatchedLoad::TOPIC), "{topics}");
    Ok(())
}

/// The outsider writes throughout. Returns how many records the topic then has.
async fn authorities_are_replaced(namespace: &Namespace, outsider: &Outsider) -> Result<usize> {
    let (processes, before) = (
        placement::processes(namespace).await?,
        security::secret(namespace, "main-certificates").await?,
    );
    let mut producer = outsider.klamm(&["produce", "--topic", TOPIC, "--partition=0"]).spawn()?;
    let (mut input, mut written) = (producer.stdin.take().context("no standard input")?, 4);
    // It loads no new authority, so it goes on over the connection that it has.
    input.write_all(b"connected\n").await?;
    until_the_workload_reads(namespace, "connected").await?;

    namespace.annotate::<KafkaCluster>(CLUSTER, RENEW_ANNOTATION, Some("1")).await?;
    eventually("both authorities are replaced", async || {
        input.write_all(b"more\n").await?;
        written += 1;
        let certificates = status::now(namespace).await?.certificates.context("no certificates")?;
        ensure!(certificates.renewed_for.as_deref() == Some("1"), "{certificates:?}");
        Ok(())
    })
    .await?;
    drop(input);
    let output = producer.wait_with_output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let after = security::secret(namespace, "main-certificates").await?;
    for (file, old) in &before {
        ensure!(!after[file].contains(old), "{file} still has what it had");
    }
    for broker in namespace.brokers().await? {
        eventually(&format!("{broker} has dropped the old authorities"), async || {
            let files = [
                "exec",
                &broker,
                "--",
                "cat",
                "/etc/klamm-tls/ca.crt",
                "/etc/klamm-tls/clients-ca.crt",
            ];
            ensure!(
                namespace.kubectl(&files).run().await?
                    == after["ca.crt"].clone() + &after["clients-ca.crt"]
            );
            Ok(())
        })
        .await?;
    }
    assert_eq!(placement::processes(namespace).await?, processes);
    Ok(written)
}

/// The connections that were open have proved nothing of the new certificates.
async fn a_broker_rejoins_with_the_new_certificates(namespace: &Namespace) -> Result<()> {
    let restarts = Restarts::watch(namespace).await?;
    let controller = restarts.controller().await?;
    namespace.annotate::<Pod>(&controller, RESTART_ANNOTATION, Some("1")).await?;
    assert_eq!(restarts.until_rest(1).await?.stopped, [controller]);
    Ok(())
}

async fn no_secret_is_told(namespace: &Namespace) -> Result<()> {
    let password = &security::secret(namespace, "shop-credentials").await?["password"];
    let mut told = namespace
        .kubectl(&["get", "klamm,events,configmaps,pods,statefulsets", "-o", "yaml"])
        .run()
        .await?;
    told += &kubectl(&[
        "logs",
        "--namespace",
        chart::NAMESPACE,
        &format!("deployment/{}", chart::OPERATOR),
    ])
    .run()
    .await?;
    for broker in namespace.brokers().await? {
        told += &namespace.kubectl(&["logs", &broker]).run().await?;
    }
    ensure!(
        told.contains("PasswordSet") && !told.contains(password) && !told.contains("PRIVATE KEY")
    );
    Ok(())
}
