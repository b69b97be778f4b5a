//! The properties reader. An input is tried as a file, and as entries to be written into one.

mod security;
mod writer;

use klamm_client::properties::{Entry, parse};

use crate::input::Input;
use crate::memory;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub fn run(input: &[u8]) {
    // An entry of two bytes takes a struct and its strings, in a vector that doubles.
    let parsed = memory::within(4096 + 128 * input.len(), || parse(input));
    match &parsed {
        Ok(entries) => {
            assert!(entries.is_sorted_by(|one, next| one.line < next.line));
            security::check_file(input, entries);
        }
        Err(error) => assert!((1..=input.len()).contains(&error.line)),
    }
    let text = String::from_utf8_lossy(input);
    check_saved_otherwise(text.trim_start_matches(BYTE_ORDER_MARK));
    check_round_trip(&text, &mut Input(input));
    security::check_jaas(&text);
}

/// Line endings and encodings change neither the entries nor their line numbers, nor an error.
fn check_saved_otherwise(text: &str) {
    let clean = text.replace("\r\n", "\n").replace('\r', "\n");
    let (expected, marked) = (parse(clean.as_bytes()), format!("{BYTE_ORDER_MARK}{text}"));
    for (form, bytes) in [
        ("mixed endings", text.into()),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("CR", clean.replace('\n', "\r").into()),
        ("a last newline", format!("{clean}\n").into()),
        ("indented lines", format!(" {}", clean.replace('\n', "\n\t ")).into()),
        ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("a byte order mark", Vec::from(marked)),
    ] {
        assert_eq!(parse(&bytes), expected, "with {form}");
    }
}

/// Any keys and values come back, in whatever style they were written.
fn check_round_trip(text: &str, style: &mut Input) {
    let pairs =
        Vec::from_iter(text.split('|').map(|pair| pair.split_once('~').unwrap_or((pair, ""))));
    let file = writer::write(&pairs, style);
    let entries = parse(file.as_bytes()).unwrap_or_else(|error| panic!("{error:?} in {file:?}"));
    let read = entries.iter().map(|Entry { key, value, .. }| (key.as_str(), value.as_str()));
    assert_eq!(Vec::from_iter(read), pairs, "in {file:?}");
}

pub fn seeds() -> Vec<Vec<u8>> {
    let login = format!("{} required username=\"a\" password='b\\\\c';", security::MODULE);
    let seeds = [
        "node.id=1\n# a comment\n! another\nlog.dirs : /a,\\\n  /b\r\nkey value\n".to_owned(),
        "a\\ b\\:c=\\u00e9\\ud83d\\ude00\\t\\\\\n".to_owned(),
        "key~value|#a b=c~ d\\\n|é~😀".to_owned(),
        format!("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config={login}"),
        "security.protocol=sasl_plaintext\nsasl.mechanisms=SCRAM-SHA-256\n\
         sasl.username=a\nsasl.password=b\nclient.id=c\n"
            .to_owned(),
        "ssl.keystore.type=PEM\nssl.keystore.location=a\nssl.keystore.key=b\n\
         ssl.enabled.protocols=TLSv1.2,TLSv1.3\nssl.endpoint.identification.algorithm=\n"
            .to_owned(),
        login,
    ];
    seeds.map(Vec::from).into()
}
