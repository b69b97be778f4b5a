//! TLS, logins, rights, quotas and limits.

mod certificates;
mod clients;
mod commands;
mod limits;
mod logins;
mod pki;
mod quotas;
mod rights;
mod secured;
mod visibility;

use std::net::SocketAddr;

use klamm_client::{Admin, Connection, ConnectionError, Login, Security};
use klamm_local_tests::{ClusterBuilder, Node, eventually, in_time};
use klamm_wire::acl::{
    Acl, AclFilter, CLUSTER_NAME, Operation, Pattern, PatternType, Permission, ResourceType, Rule,
};
use klamm_wire::sasl::{Hash, Mechanism, Secret};
use tokio::net::TcpStream;

const SCRAM: Mechanism = Mechanism::Scram(Hash::Sha512);
const SCRAM_MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";
const PLAIN_MODULE: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";

/// The tests themselves come in on the plain listener, as a super user.
pub fn authorizing(builder: ClusterBuilder) -> ClusterBuilder {
    builder
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("super.users", "User:ANONYMOUS; User:node; User:CN=node")
}

fn password_of(user: &str) -> String {
    format!("{user}-s3cret, =")
}

async fn add_user(admin: &Admin, user: &str) {
    for hash in Hash::ALL {
        admin.set_password(user, hash, &Secret::new(password_of(user))).await.unwrap();
    }
}

fn login(mechanism: Mechanism, user: &str) -> Login {
    Login { mechanism, user: user.to_owned(), password: Secret::new(password_of(user)) }
}

fn jaas(module: &str, user: &str) -> String {
    format!(r#"{module} required username="{user}" password="{}";"#, password_of(user))
}

async fn open(address: SocketAddr, security: &Security) -> Result<Connection, ConnectionError> {
    let socket = TcpStream::connect(address).await.unwrap();
    in_time("a login", security.open(socket, "127.0.0.1", "security-tests")).await
}

/// With SCRAM and no TLS.
async fn log_in(address: SocketAddr, user: &str) -> Connection {
    open(address, &Security { tls: None, login: Some(login(SCRAM, user)) }).await.unwrap()
}

fn allow(user: &str, operation: Operation, resource_type: ResourceType, name: &str) -> Acl {
    let name = if resource_type == ResourceType::Cluster { CLUSTER_NAME } else { name };
    Acl {
        pattern: Pattern {
            resource_type,
            pattern_type: PatternType::Literal,
            name: name.to_owned(),
        },
        rule: Rule {
            principal: format!("User:{user}"),
            host: "*".into(),
            operation,
            permission: Permission::Allow,
        },
    }
}

/// On return, the broker that `admin` asks goes by them.
async fn replace_acls(admin: &Admin, acls: &[Acl]) {
    admin.delete_acls(&[AclFilter::default()]).await.unwrap();
    admin.create_acls(acls).await.unwrap();
    eventually("the ACLs", async || {
        admin.acls(&AclFilter::default()).await.unwrap().len() == acls.len()
    })
    .await;
}

async fn logged(node: &Node, words: &str) {
    eventually(words, async || node.log().contains(words)).await;
}
