//! How Kafka spells the values of settings.

use klamm_crds::Authentication;

pub fn security_protocol(tls: bool, authentication: Authentication) -> &'static str {
    match (tls, authentication == Authentication::Scram) {
        (false, false) => "PLAINTEXT",
        (false, true) => "SASL_PLAINTEXT",
        (true, false) => "SSL",
        (true, true) => "SASL_SSL",
    }
}

/// Brokers describe a value in their own spelling, which must not look like drift.
pub fn means_the_same(left: &str, right: &str) -> bool {
    let item = |text: &str| match (text.parse::<i64>(), text.parse::<f64>()) {
        (Ok(integer), _) => integer.to_string(),
        (_, Ok(float)) => float.to_string(),
        _ => text.to_ascii_lowercase(),
    };
    let items = |text: &str| text.split(',').map(str::trim).map(item).collect::<Vec<_>>();
    items(left) == items(right)
}
