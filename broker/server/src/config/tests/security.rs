use klamm_client::tls::Pem;

use super::config;
use crate::config::{ClientAuth, Config};

const STORE: (&str, &str) = ("ssl.keystore.location", "all.pem");
const SCRAM: (&str, &str) = ("sasl.enabled.mechanisms", "SCRAM-SHA-512");
const AUTHORIZER: (&str, &str) =
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer");

type Changes<'a> = &'a [(&'a str, &'a str)];

/// With a further listener `EXTRA` of that protocol.
fn with(protocol: &str, changes: Changes) -> Result<Config, String> {
    let map = format!("PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,EXTRA:{protocol}");
    let listeners = ("listeners", "PLAINTEXT://:9092,CONTROLLER://:9093,EXTRA://:9094");
    let base = [listeners, ("listener.security.protocol.map", &map)];
    config(&[&base, changes].concat()).map_err(|error| error.to_string())
}

#[test]
fn a_listener_that_could_not_do_what_it_says_is_refused_with_the_setting_to_change() {
    let for_nodes = ("inter.broker.listener.name", "EXTRA");
    let mechanism = ("sasl.mechanism.inter.broker.protocol", "SCRAM-SHA-512");
    let cases: &[(&str, Changes, &str)] = &[
        ("SSL", &[], "listener EXTRA: TLS needs a certificate"),
        ("SSL", &[STORE, ("ssl.keystore.type", "JKS")], "ssl.keystore.type is JKS"),
        ("SSL", &[STORE, ("ssl.keystore.certificate.chain", "x")], "are both set"),
        ("SSL", &[STORE, ("ssl.client.auth", "required")], "set ssl.truststore.location"),
        ("SSL", &[STORE, ("listener.name.extra.ssl.client.auth", "yes")], "one of required"),
        (
            "SSL",
            &[STORE, ("ssl.principal.mapping.rules", "CN")],
            "ssl.principal.mapping.rules is not",
        ),
        (
            "SSL",
            &[STORE, ("listener.name.extra.ssl.key.location", "own.key")],
            "a key with no certificate",
        ),
        ("SASL_PLAINTEXT", &[], "sasl.enabled.mechanisms must list"),
        ("SASL_PLAINTEXT", &[("sasl.enabled.mechanisms", "GSSAPI")], "not \"GSSAPI\""),
        ("SASL_PLAINTEXT", &[("sasl.enabled.mechanisms", "PLAIN")], "in the clear"),
        (
            "SASL_PLAINTEXT",
            &[SCRAM, ("sasl.jaas.config", "s3cret")],
            "extra.scram-sha-512.sasl.jaas.config starts",
        ),
        ("SASL_PLAINTEXT", &[SCRAM, for_nodes], "set sasl.mechanism.inter.broker.protocol"),
        ("SASL_PLAINTEXT", &[SCRAM, for_nodes, mechanism], "a username and a password"),
        (
            "SASL_PLAINTEXT",
            &[("listener.name.extra.plain.sasl.server.callback.handler.class", "a.B")],
            "no Java classes",
        ),
        ("PLAINTEXT", &[AUTHORIZER], "super.users must list"),
        ("PLAINTEXT", &[AUTHORIZER, ("super.users", "User:a,User:b")], "with semicolons"),
        ("PLAINTEXT", &[("authorizer.class.name", "a.B")], "no Java classes"),
    ];
    for (protocol, changes, words) in cases {
        let error = with(protocol, changes).unwrap_err();
        assert!(error.contains(words) && !error.contains("s3cret"), "{changes:?}: {error}");
    }
}

#[test]
fn a_listeners_own_store_replaces_the_common_one_whole_and_sasl_takes_only_its_own_client_auth() {
    let common = [
        STORE,
        SCRAM,
        ("ssl.key.location", "all.key"),
        ("ssl.client.auth", "required"),
        ("ssl.truststore.location", "ca"),
    ];
    let tls = |protocol, own: &[_]| {
        with(protocol, &[&common, own].concat()).unwrap().security.listeners["EXTRA"]
            .tls
            .clone()
            .unwrap()
    };
    let own = tls("SSL", &[("listener.name.EXTRA.ssl.keystore.location", "own.pem")]);
    assert_eq!(own.settings.identity.unwrap().key, Pem::File("own.pem".into()));
    assert_eq!(own.client_auth, ClientAuth::Required);
    assert_eq!(tls("SASL_SSL", &[]).client_auth, ClientAuth::None);
    assert_eq!(
        tls("SASL_SSL", &[("listener.name.extra.ssl.client.auth", "requested")]).client_auth,
        ClientAuth::Requested
    );
}

#[test]
fn a_setting_that_protects_nothing_is_warned_about() {
    let unused =
        [("listener.name.extar.ssl.client.auth", "required"), SCRAM, ("super.users", "User:a")];
    let config = with("SSL", &[&unused[..], &[STORE]].concat()).unwrap();
    let warnings = config.security.warnings(&config.file);
    assert_eq!(warnings.len(), unused.len(), "{warnings:?}");
    for ((name, _), warning) in unused.iter().zip(warnings) {
        assert!(warning.starts_with(&format!("{name} has no effect")), "{warning}");
    }
}
