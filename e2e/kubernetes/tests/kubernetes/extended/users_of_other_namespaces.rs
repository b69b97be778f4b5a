//! What a `User` outside the cluster's namespace can and cannot get.

use anyhow::Result;
use klamm_crds::{KafkaCluster, Topic, User};
use serde_json::{Value, json};

use crate::harness::{
    Namespace, chart, chart_scenario, eventually,
    manifest::{self, CLUSTER},
    scenario,
    security::{self, Outsider, WRONG_PASSWORD, allow, assert_refused},
};

fn guest(home: &Namespace, name: &str, spec: Value) -> Value {
    let mut user = manifest::user(name, spec);
    user["spec"]["clusterRef"]["namespace"] = json!(home.name);
    user
}

fn cluster_allowing(guest: &Namespace) -> Value {
    let listener = json!({
        "name": "out", "port": 9094, "type": "NodePort", "tls": true, "authentication": "Scram",
    });
    let spec = json!({"replicas": 1, "listeners": [listener], "allowedNamespaces": [guest.name]});
    manifest::cluster(spec)
}

#[tokio::test]
async fn a_guest_keeps_to_its_own_names_and_goes_with_its_namespace() -> Result<()> {
    scenario("guests", async |home| {
        let shop = &home.sibling("shop", "restricted").await?;
        home.apply(cluster_allowing(shop)).await?;
        let own_topic = &format!("{}.orders", shop.name);
        for topic in ["payments", own_topic] {
            home.apply(manifest::topic(topic, json!({}))).await?;
            home.ready::<Topic>(topic).await?;
        }
        let acls = [allow("Topic", own_topic, &["Write"]), allow("Topic", "payments", &["Write"])];
        shop.apply(guest(home, "admin", json!({"acls": acls}))).await?;
        shop.not_ready::<User>("admin", "AuthorizationDisabled").await?;
        assert_eq!(shop.kubectl(&["get", "secrets", "-o", "name"]).run().await?, "");

        let edit = json!({"authorization": {"enabled": true, "superUsers": ["admin"]}});
        home.edit::<KafkaCluster>(CLUSTER, edit).await?;
        shop.not_ready::<User>("admin", "AclNotAllowed").await?;
        security::put_secret(home, "own", json!({"password": "a\"b\\c d"})).await?;
        home.apply(manifest::user("admin", json!({"passwordSecret": {"name": "own"}}))).await?;
        let admin = Outsider::of(home, "admin").await?;
        let settings =
            security::secret(shop, "admin-credentials").await?["client.properties"].clone();
        let visitor = Outsider::new(&admin.servers, settings)?;
        eventually("the guest writes its topic", async || visitor.write(own_topic, "a\n").await)
            .await?;
        assert_refused(visitor.write("payments", "a\n").await, "TOPIC_AUTHORIZATION_FAILED")?;
        admin.write("payments", "b\n").await?;

        shop.apply(guest(home, "reader", json!({"passwordSecret": {"name": "own"}}))).await?;
        shop.not_ready::<User>("reader", "PasswordNotFound").await?;
        security::put_secret(shop, "taken-credentials", json!({"mine": "yes"})).await?;
        shop.apply(guest(home, "taken", json!({}))).await?;
        shop.not_ready::<User>("taken", "NameConflict").await?;
        assert_eq!(
            json!(security::secret(shop, "taken-credentials").await?),
            json!({"mine": "yes"})
        );

        security::put_secret(home, "own", json!({"password": "another"})).await?;
        admin.until_refused(WRONG_PASSWORD).await?;
        let admin = Outsider::of(home, "admin").await?;
        home.edit::<KafkaCluster>(CLUSTER, json!({"allowedNamespaces": null})).await?;
        shop.not_ready::<User>("admin", "NamespaceNotAllowed").await?;
        visitor.until_refused(WRONG_PASSWORD).await?;
        assert_eq!(admin.read("payments", 1).await?, ["b"]);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_guest_that_is_deleted_as_its_namespace_is_delisted_loses_its_password() -> Result<()> {
    chart_scenario("delisted", async |home| {
        chart::install(&[]).await?;
        let shop = &home.sibling("shop", "restricted").await?;
        let mut cluster = cluster_allowing(shop);
        cluster["spec"]["authorization"] = json!({"enabled": true});
        home.apply(cluster).await?;
        shop.apply(guest(home, "app", json!({}))).await?;
        let visitor = Outsider::of(shop, "app").await?;
        let list = async || visitor.klamm(&["topics", "list", "--retry-timeout=3s"]).run().await;
        eventually("the guest gets in", list).await?;

        chart::uninstall().await?;
        home.edit::<KafkaCluster>(CLUSTER, json!({"allowedNamespaces": null})).await?;
        shop.kubectl(&["delete", "kafkauser", "app", "--wait=false"]).run().await?;
        chart::install(&[]).await?;
        visitor.until_refused(WRONG_PASSWORD).await?;
        shop.kubectl(&["wait", "--for=delete", "kafkauser/app"]).run().await.map(drop)
    })
    .await
}
