//! The JSON of `kafka-reassign-partitions`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_client::TopicPartition;
use klamm_wire::NodeId;
use klamm_wire::messages::rebalance::PlannedMove;
use serde::{Deserialize, Serialize};

use crate::advice::Advised;
use crate::output::note;

pub type Assignment = BTreeMap<TopicPartition, Vec<NodeId>>;

const VERSION: i32 = 1;
const ANY_LOG_DIR: &str = "any";
const SHAPE: &str =
    r#"write {"version":1,"partitions":[{"topic":"a","partition":0,"replicas":[1,2]}]}"#;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
struct Document {
    version: Option<i32>,
    partitions: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    topic: String,
    partition: i32,
    replicas: Vec<i32>,
    #[serde(skip_serializing)]
    log_dirs: Option<Vec<String>>,
}

pub fn targets_of(moves: &[PlannedMove]) -> Assignment {
    moves.iter().map(|it| (TopicPartition::new(&it.topic, it.partition), it.to.clone())).collect()
}

pub fn read(path: &Path) -> Result<Assignment> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "it has over {MAX_BYTES} bytes");
        parse(&bytes)
    };
    read().with_context(|| format!("cannot read reassignments from {}", path.display()))
}

fn parse(bytes: &[u8]) -> Result<Assignment> {
    // A byte order mark decides the encoding: PowerShell's `>` writes UTF-16.
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let Document { version, partitions } = serde_json::from_str(&text)
        .map_err(|error| Advised { problem: error.to_string(), hint: SHAPE })?;
    let version = version.unwrap_or(VERSION);
    ensure!(version == VERSION, "it has version {version}, and only {VERSION} is known");
    let (mut assignment, mut names_dirs) = (Assignment::new(), false);
    for Entry { topic, partition, replicas, log_dirs } in partitions {
        let (name, count) = (format!("partition {partition} of topic {topic:?}"), replicas.len());
        ensure!(count > 0, "{name} has no replicas");
        ensure!(BTreeSet::from_iter(&replicas).len() == count, "{name} lists a broker twice");
        if let Some(dirs) = log_dirs {
            ensure!(dirs.len() == count, "{name} has {count} replicas and {} log_dirs", dirs.len());
            names_dirs |= dirs.iter().any(|dir| dir != ANY_LOG_DIR);
        }
        let replicas = replicas.into_iter().map(NodeId).collect();
        let earlier = assignment.insert(TopicPartition { topic, partition }, replicas);
        ensure!(earlier.is_none(), "{name} is listed twice");
    }
    // No error, since the rollback files of Kafka's tool name them.
    if names_dirs {
        note("warning: log_dirs are ignored, since a broker has only one directory");
    }
    Ok(assignment)
}

pub fn write(path: &Path, assignment: &Assignment) -> Result<()> {
    fs::write(path, format(assignment)?).with_context(|| format!("cannot write {}", path.display()))
}

/// Replaces no file: a second run would overwrite the way back with a half-moved cluster.
pub fn write_new(path: &Path, assignment: &Assignment) -> Result<()> {
    let text = format(assignment)?;
    let write = |mut file: File| file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    File::create_new(path).and_then(write).with_context(|| {
        format!("no move was started: cannot create the new file {}", path.display())
    })
}

/// One partition on each line, for editors and for `grep`.
fn format(assignment: &Assignment) -> Result<String> {
    let line = |(id, replicas): (&TopicPartition, &Vec<NodeId>)| {
        let (topic, partition) = (id.topic.clone(), id.partition);
        let replicas = replicas.iter().map(|node| node.0).collect();
        let entry = serde_json::to_string(&Entry { topic, partition, replicas, log_dirs: None })?;
        Ok(format!("\n  {entry}"))
    };
    let lines = assignment.iter().map(line).collect::<Result<Vec<_>>>()?.join(",");
    Ok(format!("{{\"version\":{VERSION},\"partitions\":[{lines}\n]}}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KAFKAS: &str = r#"{"version":1,"partitions":[
        {"topic":"b","partition":1,"replicas":[3,1],"log_dirs":["any","/data"]},
        {"topic":"a","partition":0,"replicas":[2]}]}"#;

    #[test]
    fn kafkas_file_is_read_as_any_editor_saves_it_and_written_back() {
        let expected = Assignment::from([
            (TopicPartition::new("a", 0), vec![NodeId(2)]),
            (TopicPartition::new("b", 1), vec![NodeId(3), NodeId(1)]),
        ]);
        let marked = format!("\u{feff}{}", KAFKAS.replace('\n', "\r\n"));
        let utf16: Vec<_> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let written = format(&expected).unwrap();
        for bytes in [KAFKAS.as_bytes(), marked.as_bytes(), &utf16, written.as_bytes()] {
            assert_eq!(parse(bytes).unwrap(), expected);
        }
        assert!(parse(format(&Assignment::new()).unwrap().as_bytes()).unwrap().is_empty());
    }

    #[test]
    fn a_bad_file_is_refused_with_its_fault() {
        for (good, bad, fault) in [
            (r#""version":1"#, r#""version":2"#, "version 2"),
            ("partitions", "topics", "missing field `partitions`"),
            ("[2]", "[]", "topic \"a\" has no replicas"),
            ("[3,1]", "[3,3]", "lists a broker twice"),
            ("[3,1]", "[3,1,2]", "3 replicas and 2 log_dirs"),
            ("[2]", r#"["2"]"#, "line 3"),
            (r#""a","partition":0"#, r#""b","partition":1"#, "listed twice"),
        ] {
            let error = parse(KAFKAS.replace(good, bad).as_bytes()).unwrap_err();
            assert!(format!("{error:#}").contains(fault), "{error:#}");
        }
    }
}
