//! The calls of `kafka-configs`.

use klamm_local_tests::{Cluster, eventually};

use super::JavaAdmin;
use crate::security::authorizing;

#[tokio::test]
async fn a_setting_shows_each_layer_that_it_comes_through() {
    let cluster = Cluster::builder(1).steady().set("message.max.bytes", 1000).start().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    admin.check("create-topic layered 1 1", "1x1").await;
    let describe = "describe-config TOPIC:layered max.message.bytes";
    let mut synonyms = "STATIC_BROKER_CONFIG:message.max.bytes=1000 \
                        DEFAULT_CONFIG:message.max.bytes=1048588"
        .to_owned();
    let mut described = vec![format!("1000 INT dynamic STATIC_BROKER_CONFIG [{synonyms}]")];
    admin.check(describe, &described[0]).await;

    let layers = [
        ("BROKER:", "message.max.bytes", 2000, "DYNAMIC_DEFAULT_BROKER_CONFIG"),
        ("BROKER:1", "message.max.bytes", 3000, "DYNAMIC_BROKER_CONFIG"),
        ("TOPIC:layered", "max.message.bytes", 4000, "DYNAMIC_TOPIC_CONFIG"),
    ];
    for (resource, name, value, source) in layers {
        admin.check(&format!("alter-config {resource} SET {name} {value}"), "ok").await;
        synonyms = format!("{source}:{name}={value} {synonyms}");
        described.push(format!("{value} INT dynamic {source} [{synonyms}]"));
        admin.soon(describe, described.last().unwrap()).await;
    }
    admin.check("describe-config BROKER:1 message.max.bytes", &described[2]).await;
    for ((resource, name, ..), beneath) in layers.into_iter().zip(&described).rev() {
        admin.check(&format!("alter-config {resource} DELETE {name}"), "ok").await;
        admin.soon(describe, beneath).await;
    }

    let rack = "zone-a STRING read-only STATIC_BROKER_CONFIG \
                [STATIC_BROKER_CONFIG:broker.rack=zone-a]";
    admin.check("describe-config BROKER:1 broker.rack", rack).await;
    admin.check("alter-config BROKER:1 SET broker.rack b", "InvalidRequestException").await;
    let change = "alter-config TOPIC:layered";
    admin.check(&format!("{change} SET retention.ms soon"), "InvalidConfigurationException").await;
    admin.check(&format!("{change} APPEND cleanup.policy compact"), "ok").await;
    let policy = admin.ask("describe-config TOPIC:layered cleanup.policy").await;
    assert!(policy.starts_with("delete,compact LIST dynamic DYNAMIC_TOPIC_CONFIG"), "{policy}");
}

#[tokio::test]
async fn a_group_has_settings_of_its_own_within_the_brokers_bounds() {
    let cluster = Cluster::shared().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    let (group, name) = ("GROUP:admin-configured", "consumer.session.timeout.ms");
    let describe = format!("describe-config {group} {name}");
    let default = admin.ask(&describe).await;
    assert!(default.contains(&format!("DEFAULT_CONFIG:group.{name}=45000]")), "{default}");

    admin.check(&format!("alter-config {group} SET {name} 55000"), "ok").await;
    let own = format!("55000 INT dynamic DYNAMIC_GROUP_CONFIG [DYNAMIC_GROUP_CONFIG:{name}=55000 ");
    eventually("the override", async || admin.ask(&describe).await.starts_with(&own)).await;
    eventually("a listing", async || admin.lists("list-resources GROUP", group).await).await;
    for refused in [&format!("{name} 2000000000"), "share.isolation.level read_committed"] {
        let command = format!("alter-config {group} SET {refused}");
        admin.check(&command, "InvalidConfigurationException").await;
    }

    admin.check(&format!("alter-config {group} DELETE {name}"), "ok").await;
    admin.soon(&describe, &default).await;
    eventually("no listing", async || !admin.lists("list-resources GROUP", group).await).await;
}

#[tokio::test]
async fn whatever_has_settings_is_listed_and_the_rest_is_refused() {
    let cluster = Cluster::shared().await;
    cluster.create_topic("admin-listed", 1, &[]).await;
    let mut admin = JavaAdmin::start(&cluster).await;
    admin.check("list-resources BROKER", "BROKER:1 BROKER:2 BROKER:3").await;
    admin.check("list-resources BROKER_LOGGER CLIENT_METRICS", "").await;
    assert!(admin.lists("list-resources", "TOPIC:admin-listed").await);
    for resource in ["BROKER_LOGGER:1", "CLIENT_METRICS:all"] {
        admin.check(&format!("describe-config {resource} root"), "InvalidRequestException").await;
        let change = format!("alter-config {resource} SET root DEBUG");
        admin.check(&change, "InvalidRequestException").await;
    }
}

#[tokio::test]
async fn with_no_authorizer_there_are_no_acls_and_none_can_be_made() {
    let cluster = Cluster::shared().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    for command in ["describe-acls", "create-acl User:alice", "delete-acls"] {
        admin.check(command, "SecurityDisabledException").await;
    }
}

#[tokio::test]
async fn quotas_users_and_acls_are_made_described_and_deleted() {
    let cluster = authorizing(Cluster::builder(1).steady()).start().await;
    let mut admin = JavaAdmin::start(&cluster).await;
    let acl = "(pattern=ResourcePattern(resourceType=TOPIC, name=*, patternType=LITERAL), \
               entry=(principal=User:alice, host=*, operation=READ, permissionType=ALLOW))";
    for (command, answer) in [
        ("describe-quotas", "{}"),
        ("set-quota alice", "ok"),
        (
            "describe-quotas user",
            "{ClientQuotaEntity(entries={user=alice})={producer_byte_rate=1000.0}}",
        ),
        ("describe-quotas user client-id", "{}"),
        ("describe-user alice", "ResourceNotFoundException"),
        ("set-user alice", "ok"),
        ("describe-user alice", "SCRAM_SHA_256:8192"),
        ("create-acl alice", "InvalidRequestException"),
        ("create-acl User:alice", "ok"),
        ("describe-acls", &format!("[{acl}]")),
        ("delete-acls", &format!("[{acl}]")),
        ("describe-acls", "[]"),
    ] {
        admin.check(command, answer).await;
    }
    admin.check("delete-user alice", "ok").await;
    admin.check("delete-user alice", "ResourceNotFoundException").await;
    admin.check("describe-users", "{}").await;
}
