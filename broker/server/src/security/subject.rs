//! A certificate's subject, as Java prints it (RFC 2253), so that Kafka's ACLs keep matching.

use std::fmt::Write;

use x509_parser::asn1_rs::ToDer;
use x509_parser::certificate::X509Certificate;
use x509_parser::prelude::FromDer;
use x509_parser::x509::AttributeTypeAndValue;

const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

pub(super) fn subject_of(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = X509Certificate::from_der(certificate).ok()?;
    let names = certificate.subject().iter().map(|name| {
        name.iter().map(attribute).collect::<Option<Vec<_>>>().map(|parts| parts.join("+"))
    });
    let mut names = names.collect::<Option<Vec<_>>>()?;
    names.reverse();
    Some(names.join(","))
}

fn attribute(it: &AttributeTypeAndValue) -> Option<String> {
    let oid = it.attr_type().to_id_string();
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == oid).map(|(_, keyword)| *keyword);
    if let (Some(keyword), Ok(text)) = (keyword, it.as_str()) {
        return Some(format!("{keyword}={}", escaped(text)));
    }
    let mut text = format!("{}=#", keyword.unwrap_or(&oid));
    for byte in it.attr_value().to_der_vec().ok()? {
        write!(text, "{byte:02x}").ok()?;
    }
    Some(text)
}

/// Or a common name could spell out the subject of another.
fn escaped(text: &str) -> String {
    let is_blank = |c| c == ' ' || c == '\r';
    let inner =
        text.len() - text.trim_start_matches(is_blank).len()..text.trim_end_matches(is_blank).len();
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        match c {
            '\0' => escaped.push_str("\\00"),
            _ if ",=+<>#;\"\\".contains(c) || !inner.contains(&at) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

    use super::*;

    fn subject(parts: &[(DnType, &str)]) -> String {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        for (kind, value) in parts {
            params.distinguished_name.push(kind.clone(), *value);
        }
        subject_of(params.self_signed(&KeyPair::generate().unwrap()).unwrap().der()).unwrap()
    }

    #[test]
    fn a_subject_is_printed_last_part_first_and_cannot_pose_as_another() {
        let common = |name| (DnType::CommonName, name);
        assert_eq!(subject(&[(DnType::OrganizationName, "Acme"), common("app")]), "CN=app,O=Acme");
        assert_eq!(subject(&[common("app,O=Acme")]), r"CN=app\,O\=Acme");
        assert_eq!(subject(&[common(" a b ")]), r"CN=\ a b\ ");
        assert_eq!(subject(&[(DnType::CustomDnType(vec![2, 5, 4, 5]), "7")]), "2.5.4.5=#0c0137");
        assert_eq!(subject(&[]), "");
    }
}
