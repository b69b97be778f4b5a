use klamm_client::properties::parse;

fn pairs(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let entries = parse(bytes.as_ref()).expect("valid syntax").into_iter();
    entries.map(|entry| format!("{}|{}", entry.key, entry.value)).collect()
}

#[test]
fn entries_are_read_as_java_reads_them() {
    let cases: &[(&str, &[&str])] = &[
        ("a=1\nb:2\nc 3\nd\t=\t4\n \x0ce : 5", &["a|1", "b|2", "c|3", "d|4", "e|5"]),
        ("a=1\r\nb=2\rc=3\r\n\r\n", &["a|1", "b|2", "c|3"]),
        ("a\nb=\n=c", &["a|", "b|", "|c"]),
        ("a==1\nb = :2\nc=x://y:1 # z ", &["a|=1", "b|:2", "c|x://y:1 # z "]),
        ("# a=1\n  ! b=2\n#c\\\nd=4", &["d|4"]),
        ("a=1,\\\n    2,\\\r\n\t#3\nb=4", &["a|1,2,#3", "b|4"]),
        ("a\\\n  b=1", &["ab|1"]),
        ("a=1\\\n\nb=2\\", &["a|1", "b|2"]),
        ("a=1\\\\\nb=2\\\\\\\n3", &["a|1\\", "b|2\\3"]),
        (r"a\=b\:c\ d=\ \t\n\r\f\q", &["a=b:c d| \t\n\r\x0cq"]),
        (r"a=\u00e9\uD83D\uDE00é", &["a|é😀é"]),
        ("a=1\na=2", &["a|1", "a|2"]),
        ("", &[]),
    ];
    for (text, expected) in cases {
        assert_eq!(pairs(text), *expected, "{text:?}");
    }
}

#[test]
fn files_saved_on_windows_are_read() {
    assert_eq!(pairs("\u{feff}a=é\r\n"), ["a|é"]);
    let utf16: Vec<u8> = "\u{feff}a=é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(pairs(utf16), ["a|é"]);
    assert_eq!(pairs(b"# Z\xfcrich\r\na=1"), ["a|1"]);
}

#[test]
fn an_entry_knows_the_line_that_it_starts_on() {
    let entries = parse(b"# one\r\n\r\na=1,\\\r\n  2\r\nb=3").unwrap();
    assert_eq!(entries.iter().map(|entry| entry.line).collect::<Vec<_>>(), [3, 5]);
}

#[test]
fn an_error_names_its_line() {
    let cases: [(&[u8], &str); 5] = [
        (b"a=1\nb=C:\\users", "four hexadecimal digits"),
        (b"a=1\nb=\\u12", "four hexadecimal digits"),
        (b"a=1\nb=\\ud83d", "surrogate"),
        (b"a=1\nb=Z\xfcrich", "UTF-8"),
        (b"a=1\nb\0=\x001\0", "UTF-8"),
    ];
    for (bytes, fault) in cases {
        let error = parse(bytes).unwrap_err();
        assert!(error.line == 2 && error.fault.contains(fault), "{error:?}");
    }
}
