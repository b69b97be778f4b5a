//! Tables and JSON on standard output.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use klamm_wire::NodeId;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

/// A command's result, in both formats.
pub struct Report {
    pub text: String,
    pub json: Value,
}

impl Report {
    pub fn print(&self, format: Format) -> Result<()> {
        match format {
            Format::Text => print(&self.text),
            Format::Json => print(&format!("{:#}\n", self.json)),
        }
    }
}

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout();
    is_still_read(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())).map(drop)
}

/// A line on standard error, whose loss stops nothing.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Judges a write to standard output. A reader that has left, as `head` does, is no failure.
pub fn is_still_read(written: io::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(error).context("cannot write to standard output"),
    }
}

/// Lines up the rows under the headings. Control characters are escaped, since cells come from
/// the cluster and go to a terminal.
pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell)));
    let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);

    let mut text = String::new();
    for row in &rows {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count() + 3));
        text += padded.collect::<String>().trim_end();
        text.push('\n');
    }
    text
}

/// A cell for something that may not be there.
pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

pub fn node_list(ids: &[NodeId]) -> String {
    match ids {
        [] => "none".to_owned(),
        _ => Vec::from_iter(ids.iter().map(NodeId::to_string)).join(","),
    }
}

pub fn nodes_json(ids: &[NodeId]) -> Value {
    ids.iter().map(|id| id.0).collect()
}

/// A duration in its two largest units, such as `3h05m`.
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn printable(cell: &str) -> String {
    let mut text = String::new();
    for character in cell.chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_two_units_at_most() {
        let spans = [0, 59, 60, 3599, 11_100, 604_799].map(|it| span(Duration::from_secs(it)));
        assert_eq!(spans, ["0s", "59s", "1m00s", "59m59s", "3h05m", "6d23h"]);
    }

    #[test]
    fn columns_line_up_and_control_characters_stay_text() {
        let rows = [["café-bar", "1"], ["a\n", "\x1b[2J"]].map(|row| row.map(str::to_owned));
        assert_eq!(
            table(["NAME", "N"], rows),
            "NAME       N\ncafé-bar   1\na\\n        \\u{1b}[2J\n"
        );
    }
}
