//! The broker settings for TLS, SASL and ACLs.

use super::definition::{Objection, Setting, optional, setting, settings};
use super::value::Kind::{Boolean, List, Password, Text};
use super::value::{Value, int, long};

pub const STANDARD_AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";

settings! {
    KEYSTORE_TYPE = setting("ssl.keystore.type", Text, "PEM",
        "Only `PEM`.").per_listener();
    KEYSTORE_LOCATION = optional("ssl.keystore.location", Text,
        "A file with the certificate and its chain, and the key unless that is elsewhere.").per_listener();
    KEY_LOCATION = optional("ssl.key.location", Text,
        "A file with the key, which is not encrypted. Klamm only.").per_listener();
    KEYSTORE_CHAIN = optional("ssl.keystore.certificate.chain", Password,
        "The certificate and its chain, in place of a file.").per_listener();
    KEYSTORE_KEY = optional("ssl.keystore.key", Password,
        "The key, in place of a file.").per_listener();
    TRUSTSTORE_TYPE = setting("ssl.truststore.type", Text, "PEM",
        "Only `PEM`.").per_listener();
    TRUSTSTORE_LOCATION = optional("ssl.truststore.location", Text,
        "A file with the authorities that vouch for clients and for other nodes.").per_listener();
    TRUSTSTORE_CERTIFICATES = optional("ssl.truststore.certificates", Password,
        "Those authorities, in place of a file.").per_listener();
    CLIENT_AUTH = setting("ssl.client.auth", Text, "none",
        "Whether a client's certificate is `required`, `requested` or `none`. \
         A `SASL_SSL` listener takes only a value of its own.").per_listener().guard(client_auth);
    PRINCIPAL_MAPPING_RULES = setting("ssl.principal.mapping.rules", Text, "DEFAULT",
        "How a certificate's subject becomes a user's name.").per_listener();
    ENDPOINT_IDENTIFICATION = setting("ssl.endpoint.identification.algorithm", Text, "https",
        "Empty to take another node's certificate whichever host it is for.").per_listener();
    ENABLED_PROTOCOLS = setting("ssl.enabled.protocols", List, "TLSv1.2,TLSv1.3",
        "The versions of TLS. Older ones are never served.").per_listener();
    CIPHER_SUITES = optional("ssl.cipher.suites", List,
        "Narrows the cipher suites, by IANA's names.").per_listener();

    ENABLED_MECHANISMS = optional("sasl.enabled.mechanisms", List,
        "Some of `SCRAM-SHA-512`, `SCRAM-SHA-256` and, over TLS, `PLAIN`.").per_listener();
    JAAS_CONFIG = optional("sasl.jaas.config", Password,
        "As `listener.name.NAME.MECHANISM.sasl.jaas.config`: the nodes' own login, and the users of `PLAIN`.")
        .per_listener();
    MAX_REAUTH_MS = setting("connections.max.reauth.ms", long(0), "0",
        "How long a SASL login lasts before the client must repeat it; 0 for ever.").per_listener();
    INTER_BROKER_MECHANISM = optional("sasl.mechanism.inter.broker.protocol", Text,
        "The mechanism with which nodes log in to the inter-broker listener.");
    CONTROLLER_MECHANISM = optional("sasl.mechanism.controller.protocol", Text,
        "The mechanism with which nodes log in to the controller listener.");
    INTER_BROKER_PROTOCOL = optional("security.inter.broker.protocol", Text,
        "The inter-broker listener, if that is named after its protocol.");
    MAX_RECEIVE_BYTES = setting("sasl.server.max.receive.size", int(1024), "524288",
        "The bytes that a connection may send before it has logged in.");
    FAILURE_DELAY_MS = setting("connection.failed.authentication.delay.ms", int(0), "100",
        "How long the answer to a failed login is held back.");

    AUTHORIZER = optional("authorizer.class.name", Text,
        "Kafka's `StandardAuthorizer`, by its full name, turns ACLs on.").guard(built_in_authorizer);
    SUPER_USERS = optional("super.users", Text,
        "Principals that may do everything, separated by semicolons. The nodes must be among them.");
    ALLOW_EVERYONE = setting("allow.everyone.if.no.acl.found", Boolean, "false",
        "Whether a resource that has no ACL is open to all.");
}

fn client_auth(value: &Value) -> Option<Objection> {
    let is_known = |text: &str| {
        ["required", "requested", "none"].iter().any(|it| it.eq_ignore_ascii_case(text))
    };
    (!matches!(value, Value::Text(text) if is_known(text)))
        .then_some(Objection::Invalid("one of required, requested, none"))
}

fn built_in_authorizer(class: &Value) -> Option<Objection> {
    (!matches!(class, Value::Text("" | STANDARD_AUTHORIZER))).then_some(Objection::Refused(
        "Klamm loads no Java classes; it knows org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    ))
}
