//! Keeps the tables of `docs/configuration.md` in step with the catalogue.

use crate::settings::{Setting, broker, group, security, topic};

const MANUAL: &str = include_str!("../../../../../docs/configuration.md");

/// The rows of the table in a section, without its header.
fn table(heading: &str) -> Vec<&'static str> {
    let section = MANUAL.lines().skip_while(|line| *line != heading);
    let rows = section.skip_while(|line| !line.starts_with('|'));
    rows.take_while(|line| line.starts_with('|')).skip(2).collect()
}

fn default(setting: &Setting) -> String {
    match setting.default {
        None | Some("") => "none".to_owned(),
        Some("9223372036854775807" | "2147483647") => "no limit".to_owned(),
        Some(map) if map.contains("SSL:SSL") => "each protocol for itself".to_owned(),
        Some(value) => format!("`{value}`"),
    }
}

fn assert_table(heading: &str, rows: impl Iterator<Item = String>) {
    let rows: Vec<_> = rows.collect();
    assert!(table(heading) == rows, "the rows under {heading:?} should be:\n{}\n", rows.join("\n"));
}

#[test]
fn the_manual_lists_the_honoured_broker_settings() {
    let row = |s: &Setting| format!("| `{}` | {} | {} |", s.name, default(s), s.documentation);
    let rows = |dynamic| broker::ALL.iter().filter(move |s| s.dynamic == dynamic).map(row);
    assert_table("## Broker settings", rows(false));
    assert_table("## Dynamic broker settings", rows(true));
    assert_table("## Security settings", security::ALL.iter().map(row));
}

#[test]
fn the_manual_lists_the_group_settings() {
    let row = |it: &group::Bounded| {
        format!("| `{}` | `{}` | {} |", it.setting.name, it.default.name, it.setting.documentation)
    };
    assert_table("## Group settings", group::ALL.iter().map(row));
}

#[test]
fn the_manual_lists_the_honoured_topic_settings() {
    let row = |s: &Setting| {
        let synonyms: Vec<_> = s.synonyms.iter().map(|s| format!("`{}`", s.name)).collect();
        let synonyms = if synonyms.is_empty() { "none".to_owned() } else { synonyms.join(", ") };
        format!("| `{}` | {synonyms} | {} | {} |", s.name, default(s), s.documentation)
    };
    assert_table("## Topic settings", topic::ALL.iter().filter(|s| s.inert.is_none()).map(row));
}

#[test]
fn the_manual_gives_the_right_side_of_each_difference_from_kafka() {
    let rows = table("## Defaults that differ from Kafka's");
    assert!(!rows.is_empty());
    for row in rows {
        let starts = |s: &Setting| row.starts_with(&format!("| `{}` | {} |", s.name, default(s)));
        assert!(broker::ALL.iter().any(starts), "{row}");
    }
}
