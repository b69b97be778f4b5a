//! The clusters that these tests run on.

use std::ops::Deref;

use klamm_local_tests::{Cluster, ClusterBuilder, Node, eventually};
use klamm_wire::acl::{Acl, AclFilter};
use tokio::sync::OnceCell;

use super::pki::Authority;
use super::{SCRAM_MODULE, add_user, authorizing, jaas};

/// Three nodes with mutual TLS among them, and the listeners `TLS`, `SASL_TLS` and `SASL`.
pub struct Secured {
    pub cluster: Cluster,
    pub authority: Authority,
}

/// Dropping it shows the logs if the test has failed.
pub struct Shared(&'static Secured);

impl Secured {
    pub async fn shared() -> Shared {
        static SHARED: OnceCell<Secured> = OnceCell::const_new();
        Shared(SHARED.get_or_init(Self::start).await)
    }

    async fn start() -> Self {
        let authority = Authority::new("shared");
        let cluster = authorizing(Cluster::builder(3).steady())
            .set("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:SSL")
            .set("inter.broker.listener.name", "TLS")
            .set("ssl.keystore.type", "PEM")
            .set("ssl.keystore.location", authority.issue("node").both.display())
            .set("ssl.truststore.location", authority.path().display())
            .set("ssl.client.auth", "required")
            .set("sasl.enabled.mechanisms", "SCRAM-SHA-256,SCRAM-SHA-512,PLAIN")
            .set("listener.name.sasl.sasl.enabled.mechanisms", "SCRAM-SHA-512")
            .build();
        for node in cluster.nodes() {
            node.add_listener("TLS", "SSL");
            node.add_listener("SASL_TLS", "SASL_SSL");
            node.add_listener("SASL", "SASL_PLAINTEXT");
            node.start();
        }
        cluster.ready().await;
        Self { cluster, authority }
    }

    pub fn bootstrap(&self, listener: &str) -> String {
        Vec::from_iter(self.cluster.nodes().iter().map(|it| it.listener(listener).to_string()))
            .join(",")
    }

    /// On return, every broker knows the user's password and the ACLs.
    pub async fn enrol(&self, user: &str, acls: &[Acl]) {
        let admin = self.cluster.admin();
        add_user(&admin, user).await;
        admin.create_acls(acls).await.unwrap();
        for admin in self.cluster.nodes().iter().map(Node::admin) {
            eventually("a user to be known", async || {
                let known = admin.acls(&AclFilter::default()).await.unwrap();
                let users = admin.scram_users().await.unwrap();
                acls.iter().all(|it| known.contains(it))
                    && users.get(user).is_some_and(|it| it.len() == 2)
            })
            .await;
        }
    }
}

impl Deref for Shared {
    type Target = Secured;

    fn deref(&self) -> &Secured {
        self.0
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.0.cluster.conclude();
    }
}

/// Nodes that log in to each other with SCRAM, on the listener `SASL` and the controller's.
pub fn with_scram(size: i32) -> ClusterBuilder {
    let login = jaas(SCRAM_MODULE, "node");
    authorizing(Cluster::builder(size).steady())
        .set("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT")
        .set("inter.broker.listener.name", "SASL")
        .set("sasl.enabled.mechanisms", "SCRAM-SHA-512")
        .set("sasl.mechanism.inter.broker.protocol", "SCRAM-SHA-512")
        .set("sasl.mechanism.controller.protocol", "SCRAM-SHA-512")
        .set("listener.name.sasl.scram-sha-512.sasl.jaas.config", &login)
        .set("listener.name.controller.scram-sha-512.sasl.jaas.config", &login)
}

pub async fn start_with_scram(builder: ClusterBuilder) -> Cluster {
    let cluster = builder.build();
    for node in cluster.nodes() {
        node.add_listener("SASL", "SASL_PLAINTEXT");
        node.start();
    }
    cluster.ready().await;
    cluster
}
