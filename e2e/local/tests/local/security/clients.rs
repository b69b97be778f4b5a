//! Real clients log in each way, and do their work with no more than the usual rights.

use klamm_wire::acl::Operation::{Read, Write};
use klamm_wire::acl::ResourceType::{Group, Topic, TransactionalId};
use klamm_wire::sasl::{Hash, Mechanism};

use super::secured::{Secured, start_with_scram, with_scram};
use super::{PLAIN_MODULE, SCRAM, SCRAM_MODULE, add_user, allow, jaas, password_of, replace_acls};
use crate::clients::driver::{Client, Driver};
use crate::clients::record::{contents, numbered};

fn logged_in(driver: Driver, client: Client, mechanism: Mechanism, user: &str) -> Driver {
    let driver = driver.set("sasl.mechanism", mechanism);
    match client {
        Client::Java if mechanism == Mechanism::Plain => {
            driver.set("sasl.jaas.config", jaas(PLAIN_MODULE, user))
        }
        Client::Java => driver.set("sasl.jaas.config", jaas(SCRAM_MODULE, user)),
        _ => driver.set("sasl.username", user).set("sasl.password", password_of(user)),
    }
}

/// With no mechanism, it shows a certificate.
fn driver(secured: &Secured, client: Client, mechanism: Option<Mechanism>, name: &str) -> Driver {
    let (driver, authority) = (client.on(&secured.cluster, name), secured.authority.path());
    let driver = match client {
        Client::Java => driver
            .set("ssl.truststore.type", "PEM")
            .set("ssl.truststore.location", authority.display()),
        _ => driver.set("ssl.ca.location", authority.display()),
    };
    let Some(mechanism) = mechanism else {
        let own = secured.authority.issue(name);
        let driver = driver
            .set("bootstrap.servers", secured.bootstrap("TLS"))
            .set("security.protocol", "SSL");
        return match client {
            Client::Java => driver
                .set("ssl.keystore.type", "PEM")
                .set("ssl.keystore.location", own.both.display()),
            _ => driver
                .set("ssl.certificate.location", own.certificate.display())
                .set("ssl.key.location", own.key.display()),
        };
    };
    let driver = driver.set("bootstrap.servers", secured.bootstrap("SASL_TLS"));
    logged_in(driver.set("security.protocol", "SASL_SSL"), client, mechanism, name)
}

async fn works(client: Client, mechanism: Option<Mechanism>) {
    let secured = Secured::shared().await;
    let name = format!("{}-{}", client.name(), mechanism.map_or("certificate", Mechanism::name));
    let user = if mechanism.is_some() { name.clone() } else { format!("CN={name}") };
    let rights = [(Write, Topic), (Read, Topic), (Read, Group), (Write, TransactionalId)];
    secured
        .enrol(&name, &rights.map(|(operation, kind)| allow(&user, operation, kind, &name)))
        .await;
    secured.cluster.create_topic(&name, 1, &[]).await;

    let (driver, records) = (driver(&secured, client, mechanism, &name), numbered("key", 3));
    // One half with each kind of producer, since they need different rights.
    match mechanism {
        Some(SCRAM) | None => driver.clone().set("transactional.id", &name).produce(&records).await,
        _ => driver.clone().set("enable.idempotence", true).produce(&records).await,
    }
    assert_eq!(contents(&driver.consume(&name, records.len()).await), records);
}

macro_rules! each_way {
    ($($module:ident: $client:ident),*) => {$(
        mod $module {
            use super::*;

            #[tokio::test]
            async fn with_a_certificate() {
                works(Client::$client, None).await;
            }

            #[tokio::test]
            async fn with_plain() {
                works(Client::$client, Some(Mechanism::Plain)).await;
            }

            #[tokio::test]
            async fn with_scram_sha_256() {
                works(Client::$client, Some(Mechanism::Scram(Hash::Sha256))).await;
            }

            #[tokio::test]
            async fn with_scram_sha_512() {
                works(Client::$client, Some(SCRAM)).await;
            }
        }
    )*};
}

each_way!(java: Java, librdkafka: Librdkafka, kcat: Kcat);

#[tokio::test]
async fn java_names_a_wrong_password_and_a_missing_right() {
    let secured = Secured::shared().await;
    secured.enrol("java-refused", &[allow("java-refused", Write, Topic, "another")]).await;
    for (user, error) in [
        ("java-unknown", "SaslAuthenticationException"),
        ("java-refused", "TopicAuthorizationException"),
    ] {
        let producer = driver(&secured, Client::Java, Some(SCRAM), user);
        let (status, errors) = producer.start_producing(&numbered("key", 1)).await.outcome().await;
        assert!(!status.success() && errors.contains(error), "{errors}");
    }
}

#[tokio::test]
async fn clients_log_in_again_on_the_same_connection_before_their_login_expires() {
    let cluster = start_with_scram(with_scram(1).set("connections.max.reauth.ms", 500)).await;
    let admin = cluster.admin();
    add_user(&admin, "app").await;
    replace_acls(
        &admin,
        &[(Write, Topic), (Read, Topic), (Read, Group)]
            .map(|(op, kind)| allow("app", op, kind, "*")),
    )
    .await;
    cluster.create_topic("t", 1, &[]).await;
    // A commit for each record makes the reading outlast several logins.
    let records = numbered("key", 600);
    Client::Librdkafka.on(&cluster, "t").produce(&records).await;
    for client in [Client::Java, Client::Librdkafka] {
        let driver = client.on(&cluster, "t").set("security.protocol", "SASL_PLAINTEXT");
        let driver = driver.set("bootstrap.servers", cluster.nodes()[0].listener("SASL"));
        let read =
            logged_in(driver, client, SCRAM, "app").consume(client.name(), records.len()).await;
        assert_eq!(contents(&read), records);
    }
    assert!(!cluster.nodes()[0].log().contains("failed to log in"));
}
