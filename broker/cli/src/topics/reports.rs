//! What the topic commands print.

use std::collections::BTreeMap;

use klamm_client::{
    ConfigEntry, CreatedTopic, PartitionDescription, Reassignment, TopicDescription, TopicPartition,
};
use serde_json::{Value, json};

use super::health::Ailing;
use crate::configs;
use crate::output::{Report, node_list, nodes_json, table};

pub fn list(topics: &[TopicDescription]) -> Report {
    Report { text: summary_table(topics), json: topics.iter().map(summary_json).collect() }
}

pub fn description(
    topic: &TopicDescription,
    moves: &BTreeMap<TopicPartition, Reassignment>,
    configs: &[ConfigEntry],
) -> Report {
    let move_of =
        |it: &PartitionDescription| moves.get(&TopicPartition::new(&topic.name, it.index));
    let mut sections = vec![
        summary_table(std::slice::from_ref(topic)),
        table(
            ["PARTITION", "LEADER", "REPLICAS", "ISR"],
            topic.partitions.iter().map(partition_row),
        ),
    ];
    let move_row = |partition: &PartitionDescription| {
        let it = move_of(partition)?;
        Some([partition.index.to_string(), node_list(&it.adding), node_list(&it.removing)])
    };
    let moving: Vec<_> = topic.partitions.iter().filter_map(move_row).collect();
    if !moving.is_empty() {
        sections.push(table(["MOVING PARTITION", "ADDING", "REMOVING"], moving));
    }
    if !configs.is_empty() {
        sections.push(configs::table_of(configs));
    }

    let mut json = summary_json(topic);
    let entry = |partition: &PartitionDescription| {
        let mut json = partition_json(partition);
        json["adding"] = nodes_json(move_of(partition).map_or(&[], |it| &it.adding));
        json["removing"] = nodes_json(move_of(partition).map_or(&[], |it| &it.removing));
        json
    };
    json["partitions"] = topic.partitions.iter().map(entry).collect();
    json["configs"] = configs::json_of(configs);
    Report { text: sections.join("\n"), json }
}

/// `condition` is what the partitions were chosen for.
pub fn ailing(partitions: &[Ailing], condition: &str) -> Report {
    let row = |it: &Ailing| {
        let [index, leader, replicas, isr] = partition_row(&it.partition);
        [it.topic.clone(), index, leader, replicas, isr, it.min_isr.to_string()]
    };
    let entry = |it: &Ailing| {
        let mut json = partition_json(&it.partition);
        json["topic"] = json!(it.topic);
        json["min_isr"] = json!(it.min_isr);
        json
    };
    let headings = ["TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR", "MIN ISR"];
    let text = match partitions {
        [] => format!("No partition is {condition}.\n"),
        _ => table(headings, partitions.iter().map(row)),
    };
    Report { text, json: partitions.iter().map(entry).collect() }
}

/// `topic` is `None` if it was there already.
pub fn created(name: &str, topic: Option<&CreatedTopic>) -> Report {
    let Some(CreatedTopic { id, partitions, replication_factor }) = topic else {
        let json = json!({ "name": name, "created": false });
        return Report { text: format!("Topic {name} already exists.\n"), json };
    };
    Report {
        text: format!(
            "Created topic {name} with {} and replication factor {replication_factor}.\n",
            partition_count(*partitions)
        ),
        json: json!({
            "name": name,
            "created": true,
            "id": id.to_string(),
            "partition_count": partitions,
            "replication_factor": replication_factor,
        }),
    }
}

pub fn altered(
    name: &str,
    partitions: i32,
    set: &BTreeMap<String, String>,
    deleted: &[String],
) -> Report {
    let mut facts = vec![format!("has {}", partition_count(partitions))];
    facts.extend(set.iter().map(|(key, value)| format!("{key}={value}")));
    facts.extend(deleted.iter().map(|key| format!("the default {key}")));
    Report {
        text: format!("Topic {name} now {}.\n", facts.join(", ")),
        json: json!({ "name": name, "partition_count": partitions, "set": set, "deleted": deleted }),
    }
}

pub fn deleted(name: &str, existed: bool) -> Report {
    let text = if existed {
        format!("Deleted topic {name}.\n")
    } else {
        format!("Topic {name} does not exist.\n")
    };
    Report { text, json: json!({ "name": name, "deleted": existed }) }
}

fn partition_count(count: i32) -> String {
    format!("{count} partition{}", if count == 1 { "" } else { "s" })
}

fn summary_table(topics: &[TopicDescription]) -> String {
    let row = |topic: &TopicDescription| {
        let (partitions, factor) = (topic.partitions.len(), topic.replication_factor());
        [topic.name.clone(), partitions.to_string(), factor.to_string(), topic.id.to_string()]
    };
    table(["NAME", "PARTITIONS", "REPLICATION", "ID"], topics.iter().map(row))
}

fn summary_json(topic: &TopicDescription) -> Value {
    json!({
        "name": topic.name,
        "id": topic.id.to_string(),
        "internal": topic.internal,
        "partition_count": topic.partitions.len(),
        "replication_factor": topic.replication_factor(),
    })
}

fn partition_row(partition: &PartitionDescription) -> [String; 4] {
    [
        partition.index.to_string(),
        node_list(partition.leader.as_slice()),
        node_list(&partition.replicas),
        node_list(&partition.isr),
    ]
}

fn partition_json(partition: &PartitionDescription) -> Value {
    json!({
        "partition": partition.index,
        "leader": partition.leader.map(|id| id.0),
        "leader_epoch": partition.leader_epoch.0,
        "replicas": nodes_json(&partition.replicas),
        "isr": nodes_json(&partition.isr),
        "offline": nodes_json(&partition.offline),
    })
}
