//! The `klamm` command, with a client properties file.

use std::fs;

use klamm_local_tests::{Program, Scratch, eventually, klamm_binary};

use super::secured::Secured;
use super::{SCRAM_MODULE, jaas, password_of};
use crate::clients::installed::Run;

/// Its output, or what it said of its failure.
async fn klamm(properties: &str, command: &str, input: &str) -> Result<String, String> {
    let dir = Scratch::new("properties");
    let path = dir.path().join("client.properties");
    fs::write(&path, properties).unwrap();
    let program =
        Program::new(klamm_binary()).args(command.split(' ')).arg("--command-config").arg(path);
    let mut run = Run::with_input("klamm", program, input);
    if run.process.wait().await.success() { Ok(run.lines().join("\n")) } else { Err(run.errors()) }
}

#[tokio::test]
async fn an_administrator_with_a_certificate_lets_a_user_with_a_password_in() {
    let secured = Secured::shared().await;
    let (trust, node) = (secured.authority.path(), secured.authority.issue("administrator"));
    secured
        .enrol(
            "unused",
            &[super::allow(
                "CN=administrator",
                klamm_wire::acl::Operation::All,
                klamm_wire::acl::ResourceType::Cluster,
                "",
            )],
        )
        .await;
    let admin = format!(
        "bootstrap.servers={}\nsecurity.protocol=ssl\nssl.ca.location={}\nssl.certificate.location={}\nssl.key.location={}\n",
        secured.bootstrap("TLS"),
        trust.display(),
        node.certificate.display(),
        node.key.display()
    );
    let user = format!(
        "\u{feff}bootstrap.servers : {}\r\nsecurity.protocol = SASL_SSL\r\nssl.truststore.type=PEM\r\n\
         ssl.truststore.location={}\r\nsasl.mechanism=SCRAM-SHA-256\r\nsasl.jaas.config={}\r\n",
        secured.bootstrap("SASL_TLS"),
        trust.display(),
        jaas(SCRAM_MODULE, "cli").replace(" user", " \\\r\n  user")
    );
    let refusal = klamm(&user, "topics list", "").await.unwrap_err();
    assert!(refusal.contains("password is wrong") && !refusal.contains("s3cret"), "{refusal}");

    klamm(&admin, "users set-password cli", &format!("{}\n", password_of("cli"))).await.unwrap();
    klamm(&admin, "topics create cli-orders", "").await.unwrap();
    let grant = "--principal User:cli --operation read,Write --topic cli- --group cli- --prefixed";
    assert_eq!(klamm(&admin, &format!("acls add {grant}"), "").await.unwrap().lines().count(), 4);
    // It waits for what came before, too.
    secured.enrol("unused-too", &[]).await;
    klamm(&user, "produce --topic cli-orders", "hello\n").await.unwrap();
    let read = klamm(
        &user,
        "consume --topic cli-orders --group cli-app --from-beginning --max-messages 1",
        "",
    )
    .await;
    assert_eq!(read.unwrap(), "hello");
    assert_eq!(klamm(&user, "topics list", "").await.unwrap().lines().count(), 2);
    let refusal = klamm(&user, "acls list", "").await.unwrap_err();
    assert!(
        refusal.contains("CLUSTER_AUTHORIZATION_FAILED") && refusal.contains("hint:"),
        "{refusal}"
    );

    klamm(&admin, "quotas set --user cli --produce 2MiB", "").await.unwrap();
    assert!(klamm(&admin, "quotas list", "").await.unwrap().contains("2.0 MiB/s"));
    assert!(klamm(&admin, "users list", "").await.unwrap().contains("SCRAM-SHA-256,SCRAM-SHA-512"));
    for undo in ["quotas delete --user cli", &format!("acls remove {grant}"), "users delete cli"] {
        klamm(&admin, undo, "").await.unwrap();
        assert!(klamm(&admin, undo, "").await.is_err(), "{undo} a second time");
    }
    eventually("the user to be gone", async || klamm(&user, "topics list", "").await.is_err())
        .await;
}

#[tokio::test]
async fn a_fault_in_the_file_is_named_with_its_key() {
    for (properties, words) in [
        ("security.protocol=TLS", "security.protocol is none of"),
        ("security.protocol=SSL\nssl.truststore.type=JKS", "ssl.truststore.type is JKS"),
        ("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=GSSAPI", "set sasl.mechanism"),
        ("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN", "set sasl.jaas.config"),
        (
            "sasl.mechanism=PLAIN\nsasl.mechanisms=SCRAM-SHA-256",
            "sasl.mechanisms and sasl.mechanism",
        ),
    ] {
        let error = klamm(properties, "topics list", "").await.unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}
