//! Tells a broker of its listeners, and whom to trust on each.

use klamm_crds::{Authentication, Authorization, Listener};

use super::has_own_addresses;
use crate::cluster::{
    certificates::{CLIENTS_CA, listener_stem},
    names::{CONTROLLER_PORT, Names, OPERATOR_PORT, OWN_LISTENERS, REPLICATION_PORT},
    properties::{CONFIG_MOUNT, PROPERTIES_KEY, Properties},
};

pub const TLS_MOUNT: &str = "/etc/klamm-tls";

/// Whoever gets in on the brokers' own listeners. No `User` can have a name with a colon.
const NODE: &str = "klamm:node";
const AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";

/// Adds the addresses that only this pod has. It waits for those that Kubernetes has yet to give,
/// and needs no operator once they are in the ConfigMap. Kubernetes leaves it alone: it has no `$(`.
const ADVERTISE: &str = r#"trap 'exit 0' TERM
case $KLAMM_NODE_IP in *:*) KLAMM_NODE_IP="[$KLAMM_NODE_IP]" ;; esac
for name; do
  file="$0/$POD_NAME.$name"
  [ -f "$file" ] || echo "waiting for an address on listener $name"
  until [ -f "$file" ] && read -r address <"$file"; do sleep 1; done
  case $address in :*) address="$KLAMM_NODE_IP$address" ;; esac
  KAFKA_ADVERTISED_LISTENERS="$KAFKA_ADVERTISED_LISTENERS,$name://$address"
done
exec klamm broker --config "$0/server.properties""#;

/// The container's command.
pub fn command(listeners: &[Listener]) -> Vec<String> {
    let own = listeners.iter().filter(|it| has_own_addresses(it)).map(|it| it.name.to_uppercase());
    let own: Vec<_> = own.collect();
    if own.is_empty() {
        let file = format!("{CONFIG_MOUNT}/{PROPERTIES_KEY}");
        return ["klamm", "broker", "--config", &file].map(Into::into).into();
    }
    ["sh", "-c", ADVERTISE, CONFIG_MOUNT].into_iter().map(Into::into).chain(own).collect()
}

/// The part of `advertised.listeners` that follows from the pod's name.
pub fn advertised(names: &Names, listeners: &[Listener], pod: &str) -> String {
    let (client, peer) = (names.client_host(pod), names.peer_host(pod));
    let plain = listeners.iter().filter(|it| !has_own_addresses(it));
    let plain = plain.map(|it| format!("{}://{client}:{}", it.name.to_uppercase(), it.port));
    let own = [
        format!("OPERATOR://{client}:{OPERATOR_PORT}"),
        format!("REPLICATION://{peer}:{REPLICATION_PORT}"),
        format!("CONTROLLER://{peer}:{CONTROLLER_PORT}"),
    ];
    plain.chain(own).collect::<Vec<_>>().join(",")
}

/// All brokers share one certificate, from an authority that signs no other. A host's name could
/// not tell them apart, and no wildcard may cover the short names that they call each other by.
fn own_tls() -> [(&'static str, String); 4] {
    [
        ("ssl.keystore.location", format!("{TLS_MOUNT}/tls.crt")),
        ("ssl.key.location", format!("{TLS_MOUNT}/tls.key")),
        ("ssl.truststore.location", format!("{TLS_MOUNT}/ca.crt")),
        ("ssl.endpoint.identification.algorithm", String::new()),
    ]
}

/// For the command line in a broker's pod, which then has every right.
pub fn admin_settings() -> Properties {
    let general = [
        ("bootstrap.servers", format!("localhost:{OPERATOR_PORT}")),
        ("security.protocol", "SSL".into()),
    ];
    general.into_iter().chain(own_tls()).map(|(name, value)| (name.into(), value)).collect()
}

pub fn settings(listeners: &[Listener], authorization: &Authorization) -> Properties {
    let (mut all, mut bound, mut protocols) = (Properties::new(), Vec::new(), Vec::new());
    let mut add = |name: &str, port: u16, protocol: &str, own: Vec<(&str, String)>| {
        bound.push(format!("{}://:{port}", name.to_uppercase()));
        protocols.push(format!("{}:{protocol}", name.to_uppercase()));
        all.extend(own.into_iter().map(|(key, it)| (format!("listener.name.{name}.{key}"), it)));
    };
    for listener in listeners {
        add(&listener.name, listener.port, protocol(listener), for_clients(listener));
    }
    for (name, port) in OWN_LISTENERS {
        let mutual = [
            ("ssl.client.auth", "required".into()),
            ("ssl.principal.mapping.rules", format!("RULE:^.*$/{NODE}/")),
        ];
        add(name, port, "SSL", own_tls().into_iter().chain(mutual).collect());
    }
    all.insert("listeners".into(), bound.join(","));
    all.insert("listener.security.protocol.map".into(), protocols.join(","));
    all.insert("inter.broker.listener.name".into(), "REPLICATION".into());
    all.insert("controller.listener.names".into(), "CONTROLLER".into());
    if authorization.enabled {
        let mut users: Vec<_> = authorization.super_users.iter().map(String::as_str).collect();
        users.sort_unstable();
        let users: Vec<_> =
            [NODE].into_iter().chain(users).map(|it| format!("User:{it}")).collect();
        all.insert("authorizer.class.name".into(), AUTHORIZER.into());
        all.insert("super.users".into(), users.join(";"));
    }
    all
}

fn protocol(listener: &Listener) -> &'static str {
    crate::spelling::security_protocol(listener.tls, listener.authentication())
}

fn for_clients(listener: &Listener) -> Vec<(&'static str, String)> {
    let mut settings = Vec::new();
    if listener.tls {
        let stem = listener_stem(listener);
        settings.push(("ssl.keystore.location", format!("{TLS_MOUNT}/{stem}.crt")));
        settings.push(("ssl.key.location", format!("{TLS_MOUNT}/{stem}.key")));
    }
    match listener.authentication() {
        Authentication::None => {}
        Authentication::Scram => {
            let plain = if listener.allow_plain { ",PLAIN" } else { "" };
            settings
                .push(("sasl.enabled.mechanisms", format!("SCRAM-SHA-512,SCRAM-SHA-256{plain}")));
        }
        Authentication::Certificate => settings.extend([
            ("ssl.truststore.location", format!("{TLS_MOUNT}/{CLIENTS_CA}")),
            ("ssl.client.auth", "required".into()),
            // So that a user has one principal, whichever way it authenticates.
            ("ssl.principal.mapping.rules", "RULE:^CN=(.*)$/$1/".into()),
        ]),
    }
    settings
}
