//! Regular expressions from clients, for names of topics and of transactional ids.

use std::collections::BTreeSet;

use regex::bytes::{Regex, RegexBuilder};

/// Room for some 3,000 characters of names. It bounds the work for each character of a topic's.
const MAX_COMPILED_BYTES: usize = 256 << 10;

/// Reads RE2's syntax, for a match of a whole name. Topic names are ASCII, and so are the classes.
pub(crate) fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    let build =
        |text: &str| RegexBuilder::new(text).unicode(false).size_limit(MAX_COMPILED_BYTES).build();
    let pattern = expand_quotes(pattern);
    // Alone first, since `a)|(b` would pair up with the brackets around it.
    build(&pattern)?;
    build(&format!("^(?:{pattern})$"))
}

pub(crate) fn matching(pattern: &str, mut names: Vec<&str>) -> BTreeSet<String> {
    if !names.is_empty() {
        let regex = compile(pattern);
        names.retain(|name| regex.as_ref().is_ok_and(|regex| regex.is_match(name.as_bytes())));
    }
    names.into_iter().map(str::to_owned).collect()
}

/// RE2 has `\Q...\E`, which Java's `Pattern.quote` makes, and the `regex` crate does not.
fn expand_quotes(mut rest: &str) -> String {
    let mut expanded = String::new();
    while let Some((before, escaped)) = rest.split_once('\\') {
        expanded.push_str(before);
        if let Some(quoted) = escaped.strip_prefix('Q') {
            let (literal, after) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            expanded.push_str(&regex::escape(literal));
            rest = after;
        } else {
            let (character, after) = escaped.split_at(escaped.ceil_char_boundary(1));
            expanded.extend(["\\", character]);
            rest = after;
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names() {
        let cases = [
            ("orders", "orders", true),
            ("orders", "orders-eu", false),
            ("a|orders", "ab", false),
            ("(^ord.*)|(^ref.*)", "refunds", true),
            (r"orders-\d+", "orders-12", true),
            ("(?i)ORDERS", "orders", true),
            (r"\Qa.b\E-.*", "a.b-1", true),
            (r"\Qa.b\E-.*", "axb-1", false),
            (r"\Qa.b", "a.b", true),
            (r"a\\Q", r"a\Q", true),
        ];
        for (pattern, name, expected) in cases {
            assert_eq!(compile(pattern).unwrap().is_match(name.as_bytes()), expected, "{pattern}");
        }
    }

    #[test]
    fn a_malformed_or_huge_pattern_is_refused() {
        for pattern in ["[", "a)|(b", "a\\", "\\é", "(?=a)", "((.?){999}){30}x"] {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
        let names = (0..150).map(|index| format!("{index}-payments-settled-eu"));
        assert!(compile(&Vec::from_iter(names).join("|")).is_ok());
    }
}
