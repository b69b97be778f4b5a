//! Whom a listener with TLS takes, and what happens when its files change.

use std::fs;

use klamm_client::Security;
use klamm_client::tls::{Tls, TlsSettings};
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::ErrorCode;
use klamm_wire::messages::fetch::{FetchRequest, ReplicaState};
use klamm_wire::messages::measure_partitions::MeasurePartitionsRequest;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest,
};

use super::pki::Authority;
use super::secured::Secured;
use super::{logged, open};
use crate::raw::{Ask, Partition, batch, only};

fn over(settings: TlsSettings) -> Security {
    Security { tls: Some(Tls::new(settings).unwrap()), login: None }
}

#[tokio::test]
async fn only_a_valid_certificate_of_the_trusted_authority_gets_in_and_each_refusal_says_why() {
    let (secured, other) = (Secured::shared().await, Authority::new("other"));
    let (node, authority) = (&secured.cluster.nodes()[0], &secured.authority);
    let good = authority.issue("visitor");
    for address in [node.listener("TLS"), node.controller_address().unwrap()] {
        for (settings, cause) in [
            (authority.trusted(None), "asks for a client certificate"),
            (authority.trusted(Some(&other.issue("node"))), "does not trust"),
            (authority.trusted(Some(&authority.issue_expired("late"))), "CertificateExpired"),
            (other.trusted(Some(&good)), "no authority in the trust store"),
        ] {
            // With TLS 1.3 the reset that follows an alert may overtake it.
            let settings = TlsSettings { protocols: vec!["TLSv1.2".into()], ..settings };
            let error = open(address, &over(settings.clone())).await.unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
            assert!(
                open(address, &over(TlsSettings { protocols: vec![], ..settings })).await.is_err()
            );
        }
        assert!(open(address, &Security::default()).await.is_err());
        assert!(open(address, &over(authority.trusted(Some(&good)))).await.is_ok());
    }
}

/// The plain listener is that of a super user here, so it is the listener alone that refuses.
#[tokio::test]
async fn no_client_of_another_listener_acts_as_a_broker() {
    let secured = Secured::shared().await;
    let mut partition = Partition::create(&secured.cluster, "impersonated", &[]).await;
    let replica_id = partition.followers(&secured.cluster)[0].id();
    let fetch = FetchRequest {
        replica_state: ReplicaState { replica_id, ..Default::default() },
        ..partition.fetch_request(0)
    };
    let topics =
        vec![WritableTxnMarkerTopic { name: "impersonated".into(), partition_indexes: vec![0] }];
    let markers =
        vec![WritableTxnMarker { transaction_result: true, topics, ..Default::default() }];
    let connection = &mut partition.connection;
    let committed = only(connection.ask(&WriteTxnMarkersRequest { markers }).await.markers);
    let codes = [
        connection.ask(&fetch).await.error_code,
        connection.ask(&MeasurePartitionsRequest::default()).await.error_code,
        only(only(committed.topics).partitions).error_code,
    ];
    assert_eq!(codes, [ErrorCode::CLUSTER_AUTHORIZATION_FAILED; 3]);
    assert_eq!(partition.append(batch(&["first"])).await, 0);
}

#[tokio::test]
async fn renewed_files_are_used_with_no_restart_and_broken_ones_are_not() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let (files, next) = (old.issue("broker"), new.issue("broker"));
    let trust = files.key.with_file_name("trust.crt");
    fs::copy(old.path(), &trust).unwrap();
    let cluster = Cluster::builder(1)
        .steady()
        .set("ssl.keystore.location", files.certificate.display())
        .set("ssl.key.location", files.key.display())
        .set("ssl.truststore.location", trust.display())
        .set("ssl.client.auth", "REQUIRED")
        .build();
    let node = &cluster.nodes()[0];
    node.add_listener("TLS", "SSL");
    node.start();
    cluster.ready().await;
    let [of_old, of_new] = [&old, &new].map(|it| over(it.trusted(Some(&it.issue("app")))));
    let mut before = open(node.listener("TLS"), &of_old).await.unwrap();

    fs::copy(&next.certificate, &files.certificate).unwrap();
    eventually("the half-renewed pair to be noticed", async || {
        open(node.listener("TLS"), &of_old).await.unwrap();
        node.log().contains("the key is not that of the first certificate")
    })
    .await;
    fs::copy(&next.key, &files.key).unwrap();
    fs::copy(new.path(), &trust).unwrap();
    eventually("the new certificate", async || open(node.listener("TLS"), &of_new).await).await;
    assert!(open(node.listener("TLS"), &over(new.trusted(Some(&old.issue("app"))))).await.is_err());
    assert_eq!(before.ask(&MetadataRequest::default()).await.brokers.len(), 1);
}

#[tokio::test]
async fn nodes_check_each_others_host_names_unless_told_not_to() {
    let authority = Authority::new("hosts");
    let cluster = Cluster::builder(2)
        .set("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:SSL")
        .set(
            "ssl.keystore.location",
            authority.issue_for_host("node", "elsewhere.test").both.display(),
        )
        .set("ssl.truststore.location", authority.path().display())
        .build();
    cluster.nodes().iter().for_each(|node| node.start());
    logged(&cluster.nodes()[0], "not valid for name").await;
    for node in cluster.nodes() {
        node.kill();
        node.set("ssl.endpoint.identification.algorithm", "");
        node.start();
    }
    cluster.ready().await;
}

#[tokio::test]
async fn a_broker_does_not_start_with_a_store_that_it_cannot_use() {
    let authority = Authority::new("unusable");
    let (own, cluster) = (authority.issue("node"), Cluster::builder(1).build());
    let node = &cluster.nodes()[0];
    node.add_listener("TLS", "SSL");
    fs::write(own.key.with_extension("p12"), [0x30, 0x82, 0x09, 0xff]).unwrap();
    for (path, cause) in [
        (own.key.with_extension("p12"), "is not PEM"),
        (own.key.with_extension("absent"), "cannot read"),
        (own.certificate, "no whole private key"),
        (own.key, "no certificate"),
    ] {
        node.set("ssl.keystore.location", path.display());
        node.start();
        assert!(!node.exited().await.success());
        assert!(node.log().lines().last().unwrap().contains(cause), "{}", node.log());
    }
}
