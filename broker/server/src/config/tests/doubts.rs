use crate::config::sources::gather;

/// The warnings, or else the error.
fn said_of(file: &str) -> String {
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, file).unwrap();
    gather(Some(path.path()), [], &[])
        .map_or_else(|error| error.to_string(), |(_, it)| it.join("\n"))
}

#[test]
fn what_is_ambiguous_gets_a_message_that_names_the_key() {
    for (file, words) in [
        ("log.dirs=data\\\nbroker.rack=a", "line 2: broker.rack is part of the value of log.dirs"),
        ("log.cleanup.policy=compact,\\ \r\n  delete", "line 1: log.cleanup.policy ends here"),
        (r"log.dirs=data\temp", r#"log.dirs is taken as "data\temp""#),
        ("broker.rack==a", r#"broker.rack is taken as "=a""#),
        ("broker.rack=a\nbroker.rack=b", "line 1: broker.rack is set again in line 2"),
    ] {
        assert!(said_of(file).contains(words), "{file}: {}", said_of(file));
    }
    assert_eq!(
        said_of("broker.rack=a\nbroker.rack=a \nlisteners=A://:1,\\\n  B://:2\nlog.dirs=C\\\\d"),
        ""
    );
}

#[test]
fn no_message_quotes_a_secret_that_has_gone_astray() {
    let line = "s3cretMIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg";
    for file in [
        format!("ssl.keystore.key=BEGIN \\ \n{line}"),
        format!("sasl.jaas.config=\"a #{line}\"\nsasl.jaas.config='{line}'"),
    ] {
        assert!(
            !said_of(&file).is_empty() && !said_of(&file).contains("s3cret"),
            "{}",
            said_of(&file)
        );
    }
}
