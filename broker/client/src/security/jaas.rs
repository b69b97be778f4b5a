//! The options in a value of `sasl.jaas.config`.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use klamm_wire::sasl::Secret;

const MODULES: [&str; 2] = [
    "org.apache.kafka.common.security.plain.PlainLoginModule",
    "org.apache.kafka.common.security.scram.ScramLoginModule",
];
const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

pub type Options = BTreeMap<String, Secret>;

/// Reads `MODULE required name="value" ...;`. An error is a clause, and quotes nothing.
pub fn parse(text: &str) -> Result<Options, &'static str> {
    let mut tokens = Tokens(text.chars().peekable());
    if !MODULES.contains(&tokens.word()?.as_str()) {
        return Err("starts with neither Kafka's PlainLoginModule nor its ScramLoginModule");
    }
    if !FLAGS.contains(&tokens.word()?.to_lowercase().as_str()) {
        return Err("lacks the word `required` after the login module");
    }
    let mut options = Options::new();
    while !tokens.takes(';') {
        let name = tokens.word()?;
        if !tokens.takes('=') {
            return Err("has an option that is not of the form name=\"value\"");
        }
        if options.insert(name, Secret::new(tokens.word()?)).is_some() {
            return Err("has one option twice");
        }
    }
    tokens.peek().map_or(Ok(options), |_| Err("goes on after its semicolon"))
}

struct Tokens<'a>(Peekable<Chars<'a>>);

impl Tokens<'_> {
    fn peek(&mut self) -> Option<char> {
        while self.0.next_if(|c| c.is_whitespace()).is_some() {}
        self.0.peek().copied()
    }

    fn takes(&mut self, symbol: char) -> bool {
        self.peek() == Some(symbol) && self.0.next().is_some()
    }

    fn word(&mut self) -> Result<String, &'static str> {
        match self.peek() {
            None => {
                Err("does not end in a semicolon; a value that goes on in the next line needs a \\")
            }
            Some('=' | ';') => Err("lacks a name or a value"),
            Some(quote @ ('"' | '\'')) => self.quoted(quote),
            Some(_) => {
                let is_plain = |c: &char| !c.is_whitespace() && !"=;\"'".contains(*c);
                Ok(std::iter::from_fn(|| self.0.next_if(is_plain)).collect())
            }
        }
    }

    fn quoted(&mut self, quote: char) -> Result<String, &'static str> {
        self.0.next();
        let mut next = || self.0.next().ok_or("has a quote that is not closed");
        let mut text = String::new();
        loop {
            text.push(match next()? {
                c if c == quote => return Ok(text),
                '\\' => match next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    // Java reads these as control characters, which nobody means in a password.
                    'a' | 'b' | 'f' | 'v' | '0'..='7' => {
                        return Err("has a backslash that Java would read as an escape; double it");
                    }
                    c => c,
                },
                c => c,
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_bare_or_quoted_and_may_hold_any_character() {
        let text =
            format!(r#"{} REQUIRED username = a password="x;=\"\\ y" user_b='it' ;  "#, MODULES[1]);
        let options = parse(&text).unwrap();
        let options: Vec<_> = options.iter().map(|(k, v)| (k.as_str(), v.expose())).collect();
        assert_eq!(options, [("password", r#"x;="\ y"#), ("user_b", "it"), ("username", "a")]);
    }

    #[test]
    fn a_fault_is_named() {
        for (rest, fault) in [
            ("required a=\"b\"", "semicolon"),
            ("a=b;", "`required`"),
            ("required a=\"b;", "not closed"),
            ("required a;", "name=\"value\""),
            ("required a=;", "lacks"),
            ("required a=b a=c;", "twice"),
            ("required; more", "goes on"),
            (r#"required a="x\1";"#, "backslash"),
        ] {
            let error = parse(&format!("{} {rest}", MODULES[0])).unwrap_err();
            assert!(error.contains(fault), "{rest}: {error}");
        }
        assert!(parse("com.sun.security.auth.module.Krb5LoginModule required;").is_err());
    }
}
