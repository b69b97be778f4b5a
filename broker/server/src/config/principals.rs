//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name (KIP-371).

use regex::bytes::{Regex, RegexBuilder};

const FORM: &str = "is not a list of DEFAULT and RULE:pattern/replacement/ with an optional L or U";

#[derive(Clone, Debug)]
pub struct MappingRules {
    text: String,
    rules: Vec<Rule>,
}

type Case = fn(&str) -> String;

#[derive(Clone, Debug)]
enum Rule {
    Keep,
    Rewrite { pattern: Regex, replacement: String, case: Option<Case> },
}

impl PartialEq for MappingRules {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for MappingRules {}

impl MappingRules {
    /// The error is a clause about the setting.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let (mut rest, mut rules) = (text.trim(), Vec::new());
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix("DEFAULT") {
                rules.push(Rule::Keep);
                rest = after;
            } else {
                rest = rest.strip_prefix("RULE:").ok_or(FORM)?;
                rules.push(rewrite(&mut rest)?);
            }
            rest = rest.trim_start();
            if !rest.is_empty() {
                rest = rest.strip_prefix(',').ok_or(FORM)?.trim_start();
            }
        }
        Ok(Self { text: text.to_owned(), rules })
    }

    /// By the first rule that matches the whole of `subject`.
    pub fn user_of(&self, subject: &str) -> Option<String> {
        self.rules.iter().find_map(|rule| {
            let Rule::Rewrite { pattern, replacement, case } = rule else {
                return Some(subject.to_owned());
            };
            let mut name = Vec::new();
            pattern.captures(subject.as_bytes())?.expand(replacement.as_bytes(), &mut name);
            let name = String::from_utf8(name).ok()?;
            Some(case.map_or_else(|| name.clone(), |change| change(&name)))
        })
    }
}

fn rewrite(rest: &mut &str) -> Result<Rule, &'static str> {
    let (pattern, replacement) = (until_slash(rest)?.replace("\\/", "/"), until_slash(rest)?);
    let compile = |text: &str| RegexBuilder::new(text).unicode(false).build();
    // Alone first, since `a)|(b` would pair up with the brackets around it.
    let pattern = compile(&pattern).and_then(|_| compile(&format!("^(?:{pattern})$")));
    let pattern =
        pattern.map_err(|_| "has a pattern that is not valid, or that looks around or back")?;
    let cases: [(char, Case); 2] = [('L', str::to_lowercase), ('U', str::to_uppercase)];
    let case = cases.into_iter().find(|(flag, _)| rest.starts_with(*flag)).map(|(_, case)| case);
    *rest = &rest[usize::from(case.is_some())..];
    Ok(Rule::Rewrite {
        replacement: expansion(replacement, pattern.captures_len())?,
        pattern,
        case,
    })
}

fn until_slash<'a>(rest: &mut &'a str) -> Result<&'a str, &'static str> {
    let mut is_escaped = false;
    let end = rest.find(|c| {
        let ends = c == '/' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    });
    let (part, after) = rest.split_at(end.ok_or(FORM)?);
    *rest = &after[1..];
    Ok(part)
}

/// Java's replacement as the `regex` crate spells it, where `$1a` would name a group `1a`.
fn expansion(replacement: &str, groups: usize) -> Result<String, &'static str> {
    let (mut chars, mut expansion) = (replacement.chars(), String::new());
    while let Some(c) = chars.next() {
        match c {
            '$' => {
                let group = chars.next().and_then(|it| it.to_digit(10));
                let group = group.filter(|it| (*it as usize) < groups);
                let group = group.ok_or("has a $ that is not followed by the number of a group")?;
                expansion.push_str(&format!("${{{group}}}"));
            }
            '\\' => match chars.next() {
                Some('$') => expansion.push_str("$$"),
                other => expansion.extend(other),
            },
            _ => expansion.push(c),
        }
    }
    Ok(expansion)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_rule_that_matches_the_whole_subject_names_the_user() {
        let rules = "RULE:^CN=(.*?),OU=ServiceUsers.*$/$1/, RULE:^CN=(.*?),OU=(.*?),O=(.*?)$/$1_$2@x/L,\
                     RULE:CN=(a\\/b)/\\$$1/U , DEFAULT";
        let rules = MappingRules::parse(rules).unwrap();
        for (subject, user) in [
            ("CN=Röb,OU=ServiceUsers,O=X", "Röb"),
            ("CN=Admin,OU=Ops,O=X", "admin_ops@x"),
            ("CN=a/b", "$A/B"),
            ("CN=a/bc", "CN=a/bc"),
        ] {
            assert_eq!(rules.user_of(subject).unwrap(), user);
        }
        assert_eq!(MappingRules::parse("RULE:^CN=(.*)$/$1/").unwrap().user_of("O=X"), None);
    }

    #[test]
    fn a_malformed_rule_is_refused() {
        for text in [
            "RULE:a/b",
            "rule:a/b/",
            "RULE:a/b/X",
            "RULE:(/b/",
            "RULE:a)|(b/c/",
            "RULE:a/$1/",
            "DEFAULT DEFAULT",
        ] {
            assert!(MappingRules::parse(text).is_err(), "{text}");
        }
    }
}
