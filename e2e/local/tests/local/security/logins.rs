//! SASL, step by step.

use klamm_client::{Connection, ConnectionError, Login, Security};
use klamm_local_tests::{Cluster, Role, eventually};
use klamm_wire::acl::{AclFilter, Operation, ResourceType};
use klamm_wire::frame::{decode_response, encode_request};
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_wire::quota::{Entity, Rates};
use klamm_wire::sasl::{Hash, Mechanism, Secret, scram};
use klamm_wire::{ErrorCode, Frame};
use tokio::net::TcpStream;

use super::pki::Authority;
use super::secured::{Secured, start_with_scram, with_scram};
use super::{PLAIN_MODULE, SCRAM, add_user, allow, log_in, logged, login, open, password_of};
use crate::raw::{Ask, Partition, Socket, batch, values};

/// Returns the broker's last answer.
async fn exchange(
    connection: &mut Connection,
    user: &str,
    version: i16,
) -> SaslAuthenticateResponse {
    let handshake = connection.ask(&SaslHandshakeRequest { mechanism: SCRAM.name().into() }).await;
    assert_eq!(handshake.error_code, ErrorCode::NONE);
    let (client, first) = scram::Client::start(Hash::Sha512, user, "nonce".into());
    let challenge =
        connection.ask_at(&SaslAuthenticateRequest { auth_bytes: first.into() }, version).await;
    let (_, proof) = client.prove(&Secret::new(password_of(user)), &challenge.auth_bytes).unwrap();
    connection.ask_at(&SaslAuthenticateRequest { auth_bytes: proof.into() }, version).await
}

async fn is_served(connection: &mut Connection) -> bool {
    connection.call(&MetadataRequest::default()).await.is_ok()
}

#[tokio::test]
async fn every_version_of_the_exchange_logs_in() {
    let secured = Secured::shared().await;
    secured.enrol("versions", &[]).await;
    let address = secured.cluster.nodes()[0].listener("SASL");
    for version in 0..=2 {
        let mut connection = open(address, &Security::default()).await.unwrap();
        assert_eq!(
            exchange(&mut connection, "versions", version).await.error_code,
            ErrorCode::NONE
        );
        assert!(is_served(&mut connection).await);
    }

    let mut socket = Socket(TcpStream::connect(address).await.unwrap());
    let handshake =
        encode_request(&SaslHandshakeRequest { mechanism: SCRAM.name().into() }, 0, 1, None);
    socket.send_bytes(&handshake.unwrap().into_bytes()).await;
    let (_, answer) =
        decode_response::<SaslHandshakeRequest>(socket.receive_frame().await.unwrap(), 0).unwrap();
    assert_eq!(answer.error_code, ErrorCode::NONE);
    let mut bare = async |token: String| {
        socket.send_bytes(&Frame::bare(&token.into()).unwrap().into_bytes()).await;
        socket.receive_frame().await.unwrap()
    };
    let (client, first) = scram::Client::start(Hash::Sha512, "versions", "nonce".into());
    let (expected, proof) =
        client.prove(&Secret::new(password_of("versions")), &bare(first).await).unwrap();
    expected.check(&bare(proof).await).unwrap();
    socket.send(&MetadataRequest::default(), 2).await;
    assert_eq!(socket.receive::<MetadataRequest>(2).await.brokers.len(), 3);
}

#[tokio::test]
async fn a_wrong_password_and_an_unknown_user_fail_alike_and_a_deleted_one_fails() {
    let secured = Secured::shared().await;
    secured.enrol("alike", &[]).await;
    let node = &secured.cluster.nodes()[0];
    let attempt = async |login| {
        let security = Security { tls: secured.authority.tls(None), login: Some(login) };
        open(node.listener("SASL_TLS"), &security)
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    };
    for mechanism in Mechanism::ALL {
        assert_eq!(attempt(login(mechanism, "alike")).await, Ok(()));
        let wrong =
            attempt(Login { password: Secret::new("guess"), ..login(mechanism, "alike") }).await;
        assert!(wrong.as_ref().unwrap_err().contains("the user name or the password is wrong"));
        assert_eq!(attempt(login(mechanism, "a-password-by-mistake")).await, wrong);
    }
    assert!(!node.log().contains("a-password-by-mistake") && !node.log().contains("s3cret"));
    node.admin().delete_password("alike", Hash::Sha512).await.unwrap();
    eventually("the password to be gone", async || attempt(login(SCRAM, "alike")).await.is_err())
        .await;
    assert_eq!(attempt(login(Mechanism::Scram(Hash::Sha256), "alike")).await, Ok(()));
}

#[tokio::test]
async fn nothing_is_served_before_a_login_in_its_middle_or_after_a_failed_one() {
    let secured = Secured::shared().await;
    secured.enrol("first", &[]).await;
    secured.enrol("second", &[]).await;
    let address = secured.cluster.nodes()[0].listener("SASL");
    let fresh = async || open(address, &Security::default()).await.unwrap();
    assert!(!is_served(&mut fresh().await).await);

    let mut early = fresh().await;
    let answer = early.ask(&SaslAuthenticateRequest { auth_bytes: "\0first\0guess".into() }).await;
    assert_eq!(answer.error_code, ErrorCode::ILLEGAL_SASL_STATE);
    let mut failed = fresh().await;
    assert_eq!(
        exchange(&mut failed, "nobody", 2).await.error_code,
        ErrorCode::SASL_AUTHENTICATION_FAILED
    );
    let mut halfway = log_in(address, "first").await;
    halfway.ask(&SaslHandshakeRequest { mechanism: SCRAM.name().into() }).await;
    let mut changed = log_in(address, "first").await;
    assert_eq!(
        exchange(&mut changed, "second", 2).await.error_code,
        ErrorCode::SASL_AUTHENTICATION_FAILED
    );
    for mut connection in [early, failed, halfway, changed] {
        assert!(!is_served(&mut connection).await);
    }

    let plain = Security { tls: None, login: Some(login(Mechanism::Plain, "first")) };
    let refusal = open(address, &plain).await.unwrap_err().to_string();
    assert!(refusal.contains("takes SCRAM-SHA-512, not PLAIN"), "{refusal}");
}

#[tokio::test]
async fn a_login_expires_unless_it_is_repeated() {
    let cluster = start_with_scram(with_scram(1).set("connections.max.reauth.ms", 1000)).await;
    add_user(&cluster.admin(), "app").await;
    let address = cluster.nodes()[0].listener("SASL");
    let (mut lapsing, mut renewing) = (log_in(address, "app").await, log_in(address, "app").await);
    let mut node = log_in(address, "node").await;
    eventually("the login to expire", async || {
        let again = exchange(&mut renewing, "app", 2).await;
        assert_eq!((again.error_code, again.session_lifetime_ms), (ErrorCode::NONE, 1000));
        !is_served(&mut lapsing).await
    })
    .await;
    assert!(is_served(&mut node).await);
}

#[tokio::test]
async fn nodes_log_in_to_each_other_and_one_with_another_password_is_kept_out_and_says_so() {
    let mut cluster = start_with_scram(with_scram(2)).await;
    let (learner, stranger) = (cluster.add_node(Role::Broker), cluster.add_node(Role::Broker));
    let wrong = super::jaas(super::SCRAM_MODULE, "node").replace("s3cret", "guess");
    cluster.node(stranger).set("listener.name.controller.scram-sha-512.sasl.jaas.config", wrong);
    for node in [learner, stranger].map(|id| cluster.node(id)) {
        node.add_listener("SASL", "SASL_PLAINTEXT");
        node.start();
    }
    logged(cluster.node(stranger), "the login failed").await;
    cluster.node(stranger).kill();
    cluster.ready().await;
    let mut partition = Partition::create(&cluster, "replicated", &[]).await;
    partition.append(batch(&["a"])).await;
    assert_eq!(values(&partition.fetch(0).await), ["a"]);
}

#[tokio::test]
async fn passwords_acls_and_quotas_outlive_a_crash() {
    let cluster =
        start_with_scram(with_scram(1).set("metadata.log.max.record.bytes.between.snapshots", 200))
            .await;
    let (node, admin) = (&cluster.nodes()[0], cluster.admin());
    let (acls, rates) = (
        [allow("app", Operation::Read, ResourceType::Topic, "t")],
        Rates { produce: Some(5), fetch: None },
    );
    add_user(&admin, "app").await;
    admin.create_acls(&acls).await.unwrap();
    admin.set_quota(&Entity::user("app"), rates).await.unwrap();
    node.kill();
    node.start();
    let security = Security { tls: None, login: Some(login(SCRAM, "app")) };
    // A broker that is starting hangs up, which clients retry. They give up on a failed login.
    eventually("a login", async || {
        let socket = TcpStream::connect(node.listener("SASL")).await.ok()?;
        let outcome = security.open(socket, "", "early").await;
        assert!(!matches!(outcome, Err(ConnectionError::Login(_))), "{outcome:?}");
        outcome.ok()
    })
    .await;
    assert_eq!(admin.acls(&AclFilter::default()).await.unwrap(), acls);
    assert_eq!(admin.quotas().await.unwrap(), [(Entity::user("app"), rates)].into());
}

#[tokio::test]
async fn plain_takes_only_the_users_of_its_file_and_no_secret_is_described_or_logged() {
    let authority = Authority::new("inline");
    let own = authority.issue("node");
    let inline = |path| std::fs::read_to_string(path).unwrap().replace('\n', " \\\n  ") + " ";
    let users = format!(
        r#"{PLAIN_MODULE} required user_listed="{}" user_other="a #s3cret";"#,
        password_of("listed")
    );
    let cluster = Cluster::builder(1)
        .steady()
        .set(
            "ssl.keystore.certificate.chain",
            inline(&own.certificate).trim_end_matches([' ', '\\', '\n']),
        )
        .set("ssl.keystore.key", inline(&own.key).trim_end_matches([' ', '\\', '\n']))
        .set("ssl.key.password", "s3cret")
        .set("listener.name.secure.sasl.enabled.mechanisms", "PLAIN")
        .set("listener.name.secure.plain.sasl.jaas.config", users)
        .build();
    let node = &cluster.nodes()[0];
    node.add_listener("SECURE", "SASL_SSL");
    node.start_under(klamm_local_tests::Program::new("env").arg("KLAMM_LOG=trace,openraft=trace"));
    cluster.ready().await;
    add_user(&cluster.admin(), "stored").await;
    for (user, is_known) in [("listed", true), ("stored", false)] {
        let security =
            Security { tls: authority.tls(None), login: Some(login(Mechanism::Plain, user)) };
        assert_eq!(open(node.listener("SECURE"), &security).await.is_ok(), is_known);
    }

    let resource = DescribeConfigsResource {
        resource_type: 4,
        resource_name: "1".into(),
        configuration_keys: None,
    };
    let request = DescribeConfigsRequest {
        resources: vec![resource],
        include_synonyms: true,
        include_documentation: true,
    };
    let described = format!("{:?}", node.connect().await.ask(&request).await);
    assert!(described.contains(r#"secure.plain.sasl.jaas.config", value: None"#), "{described}");
    assert!(described.contains(r#"secure.sasl.enabled.mechanisms", value: Some("PLAIN")"#));
    let key = std::fs::read_to_string(&own.key).unwrap();
    for secret in ["s3cret", key.lines().nth(2).unwrap()] {
        assert!(!described.contains(secret) && !node.log().contains(secret), "{secret} got out");
    }
}
