//! What is read out of entries: JAAS options, TLS settings and a client's properties.

use klamm_client::properties::Entry;
use klamm_client::security::settings::{self, ClientProperties};
use klamm_client::security::{Protocol, jaas};

pub const MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";

pub fn check_file(bytes: &[u8], entries: &[Entry]) {
    let get = |name: &str| entries.iter().rfind(|it| it.key == name).map(|it| it.value.as_str());
    if let Err(error) = settings::tls(get) {
        assert!(error.contains("ssl."), "{error:?} names no setting");
    }
    // With TLS, the reader would open whatever paths the fuzzer makes up.
    let protocol = get("security.protocol").map(Protocol::named);
    if protocol.flatten().is_some_and(|it| it.has_tls) {
        return;
    }
    match ClientProperties::parse(bytes) {
        Ok(client) => {
            let protocol = protocol.map(|it| it.expect("an unknown protocol is refused"));
            assert_eq!(client.security.login.is_some(), protocol.is_some_and(|it| it.has_sasl));
        }
        Err(error) => {
            let names = ["security.protocol", "sasl.", "ssl."];
            assert!(names.iter().any(|it| error.contains(it)), "{error:?} names no setting");
        }
    }
}

/// Any password can be written as an option, and so can the options that were read.
pub fn check_jaas(text: &str) {
    let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    let options = jaas::parse(&format!("{MODULE} required password={};", quote(text)));
    let options = options.expect("a quoted password is read");
    assert_eq!(Vec::from_iter(options.values().map(|it| it.expose())), [text]);

    if let Ok(options) = jaas::parse(text) {
        let written = options.iter().map(|(k, v)| format!(" {}={}", quote(k), quote(v.expose())));
        let again = jaas::parse(&format!("{MODULE} required{};", String::from_iter(written)));
        assert_eq!(again, Ok(options));
    }
}
