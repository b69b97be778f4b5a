//! What the group commands print.

use std::collections::BTreeMap;

use jiff::Timestamp;
use klamm_client::{
    GroupDescription, GroupLag, GroupListing, GroupMember, Lag, PartitionLag, ResetRecord,
    TopicLag, TopicPartition,
};
use serde_json::{Value, json};

use super::reset::Move;
use crate::output::{Report, or_dash, span, table};

const UNKNOWN: &str = "unknown";

pub fn list(groups: &[GroupListing], lags: &BTreeMap<String, GroupLag>) -> Report {
    let summaries = groups.iter().map(|group| {
        let lag = lags.get(&group.group_id);
        Summary { group: group.clone(), members: lag.map(|it| it.members), lag }
    });
    let summaries: Vec<_> = summaries.collect();
    Report { text: summary_table(&summaries), json: summaries.iter().map(summary_json).collect() }
}

pub fn description(group: &GroupDescription, lag: Option<&GroupLag>) -> Report {
    let listing = GroupListing {
        group_id: group.group_id.clone(),
        group_type: group.group_type.clone(),
        state: group.state.clone(),
    };
    let summary = Summary { group: listing, members: Some(group.members.len()), lag };
    let topics = lag.map_or(&[][..], |it| &it.topics);

    let mut json = summary_json(&summary);
    json["protocol_type"] = json!(group.protocol_type);
    json["assignor"] = json!(Some(&group.protocol).filter(|it| !it.is_empty()));
    json["members"] = group.members.iter().map(member_json).collect();
    json["topics"] = topics.iter().map(topic_json).collect();

    let mut sections = vec![summary_table(&[summary])];
    if !group.members.is_empty() {
        let headings = ["MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"];
        sections.push(table(headings, group.members.iter().map(member_row)));
    }
    if !topics.is_empty() {
        sections.push(partition_table(topics));
    }
    Report { text: sections.join("\n"), json }
}

/// `is_new` says that there was no such group.
pub fn reset(group: &str, moves: &[Move], is_new: bool, executed: bool) -> Report {
    let lag = |it: &Move| it.end.saturating_sub(it.to).max(0);
    let row = |it: &Move| {
        let note = if it.is_clamped { "clamped to the log" } else { "" };
        let (topic, index) = (it.partition.topic.clone(), it.partition.partition.to_string());
        [topic, index, or_dash(it.from), it.to.to_string(), lag(it).to_string(), note.to_owned()]
    };
    let entry = |it: &Move| {
        json!({
            "topic": it.partition.topic,
            "partition": it.partition.partition,
            "old_offset": it.from,
            "new_offset": it.to,
            "new_lag": lag(it),
            "clamped": it.is_clamped,
        })
    };
    let outcome = match (executed, is_new) {
        (true, true) => format!("Created group {group} with these offsets."),
        (true, false) => format!("Reset the offsets of group {group}."),
        (false, true) => format!("This was a dry run. Group {group} is new: --execute creates it."),
        (false, false) => "This was a dry run. Add --execute to make the change.".to_owned(),
    };
    let headings = ["TOPIC", "PARTITION", "OLD OFFSET", "NEW OFFSET", "NEW LAG", ""];
    let partitions = Value::from_iter(moves.iter().map(entry));
    Report {
        text: format!("{}\n{outcome}\n", table(headings, moves.iter().map(row))),
        json: json!({ "group": group, "executed": executed, "partitions": partitions }),
    }
}

/// For an id that the group has used.
pub fn earlier_reset(group: &str, reset: &ResetRecord) -> Report {
    let time = Timestamp::from_millisecond(reset.time_ms).ok().map(|time| time.to_string());
    let changes = || reset.offsets.iter().flatten();
    let rows = changes().map(|(it, change)| {
        [
            it.topic.clone(),
            it.partition.to_string(),
            or_dash(change.previous),
            change.new.to_string(),
        ]
    });
    let entries = changes().map(|(it, change)| {
        json!({
            "topic": it.topic,
            "partition": it.partition,
            "old_offset": change.previous,
            "new_offset": change.new,
        })
    });
    let offsets = match reset.offsets {
        Some(_) => table(["TOPIC", "PARTITION", "OLD OFFSET", "NEW OFFSET"], rows) + "\n",
        None => String::new(),
    };
    let (id, when) = (&reset.id, time.as_deref().unwrap_or("an unknown time"));
    let partitions = Value::from_iter(entries);
    Report {
        text: format!(
            "{offsets}Reset {id} of group {group} ran at {when}, and does not run again.\n"
        ),
        json: json!({ "group": group, "executed": false, "ran_at": time, "partitions": partitions }),
    }
}

pub fn deleted_offsets(group: &str, offsets: &BTreeMap<TopicPartition, i64>) -> Report {
    let entries = offsets.iter().map(
        |(it, offset)| json!({ "topic": it.topic, "partition": it.partition, "offset": offset }),
    );
    let text = match offsets.len() {
        0 => format!("Group {group} has no such offsets.\n"),
        _ => format!("Deleted the offsets of group {group} in {}.\n", compact(offsets.keys())),
    };
    Report { text, json: json!({ "group": group, "deleted_offsets": Value::from_iter(entries) }) }
}

struct Summary<'a> {
    group: GroupListing,
    members: Option<usize>,
    lag: Option<&'a GroupLag>,
}

fn summary_table(summaries: &[Summary]) -> String {
    let row = |Summary { group, members, lag }: &Summary| {
        let [records, age, loss, verdict] = lag_cells(lag.map_or(&Lag::UNKNOWN, |it| &it.lag));
        let skew = lag.filter(|it| it.lag.records > 0).and_then(|it| it.skew_percent);
        let skew = or_dash(skew.map(|percent| format!("{percent}%")));
        let (kind, state) = (group.group_type.to_string(), group.state.to_string());
        [group.group_id.clone(), kind, state, or_dash(*members), records, age, skew, loss, verdict]
    };
    let headings =
        ["GROUP", "TYPE", "STATE", "MEMBERS", "LAG", "BEHIND", "SKEW", "LOSS IN", "VERDICT"];
    table(headings, summaries.iter().map(row))
}

fn summary_json(Summary { group, members, lag }: &Summary) -> Value {
    json!({
        "group": group.group_id,
        "type": group.group_type.to_string(),
        "state": group.state.to_string(),
        "member_count": members,
        "lag": lag.map(|it| lag_json(&it.lag)),
        "skew_percent": lag.and_then(|it| it.skew_percent),
    })
}

fn lag_cells(lag: &Lag) -> [String; 4] {
    let records = match (lag.total(), lag.records) {
        (Some(total), _) => total.to_string(),
        (None, 0) => UNKNOWN.to_owned(),
        (None, known) => format!("{known} or more"),
    };
    let loss = match (lag.lost_records, lag.time_to_loss) {
        (0, None) if lag.total().is_none() => UNKNOWN.to_owned(),
        (0, time) => or_dash(time.map(span)),
        (lost, _) => format!("{lost} lost"),
    };
    [records, lag.age.map_or(UNKNOWN.to_owned(), span), loss, lag.verdict.to_string()]
}

fn lag_json(lag: &Lag) -> Value {
    let seconds = |time: Option<std::time::Duration>| time.map(|it| it.as_secs());
    json!({
        "records": lag.total(),
        "seconds": seconds(lag.age),
        "verdict": lag.verdict.name(),
        "seconds_to_loss": seconds(lag.time_to_loss),
        "lost_records": lag.total().map(|_| lag.lost_records),
        "unknown_partitions": lag.unknown_partitions,
    })
}

fn partition_table(topics: &[TopicLag]) -> String {
    let row = |topic: &TopicLag, it: &PartitionLag| {
        let [records, age, loss, verdict] = lag_cells(&it.lag);
        let note = match it.error {
            Some(code) => format!("not measured: {code}"),
            None => if it.is_hot { "hot" } else { "" }.to_owned(),
        };
        let (committed, end) = (or_dash(it.committed), or_dash(it.end_offset));
        [
            topic.name.clone(),
            it.index.to_string(),
            committed,
            end,
            records,
            age,
            loss,
            verdict,
            note,
        ]
    };
    let rows = topics.iter().flat_map(|topic| topic.partitions.iter().map(|it| row(topic, it)));
    let headings =
        ["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "BEHIND", "LOSS IN", "VERDICT", ""];
    table(headings, rows)
}

fn topic_json(topic: &TopicLag) -> Value {
    let partition = |it: &PartitionLag| {
        json!({
            "partition": it.index,
            "committed_offset": it.committed,
            "start_offset": it.start_offset,
            "end_offset": it.end_offset,
            "owner": it.owner,
            "hot": it.is_hot,
            "lag": lag_json(&it.lag),
            "error": it.error.map(|code| code.to_string()),
        })
    };
    json!({
        "name": topic.name,
        "lag": lag_json(&topic.lag),
        "skew_percent": topic.skew_percent,
        "partitions": Value::from_iter(topic.partitions.iter().map(partition)),
    })
}

fn member_row(member: &GroupMember) -> [String; 5] {
    [
        member.member_id.clone(),
        or_dash(member.instance_id.as_ref()),
        member.client_id.clone(),
        member.client_host.clone(),
        or_dash(Some(compact(&member.assignment)).filter(|it| !it.is_empty())),
    ]
}

fn member_json(member: &GroupMember) -> Value {
    let held = |it: &TopicPartition| json!({ "topic": it.topic, "partition": it.partition });
    json!({
        "member_id": member.member_id,
        "instance_id": member.instance_id,
        "client_id": member.client_id,
        "client_host": member.client_host,
        "subscription": member.subscription,
        "assignment": Value::from_iter(member.assignment.iter().map(held)),
    })
}

/// As `--topic` takes them: `orders:0,1 payments:2`.
fn compact<'a>(partitions: impl IntoIterator<Item = &'a TopicPartition>) -> String {
    let mut topics = BTreeMap::<&str, Vec<String>>::new();
    for it in partitions {
        topics.entry(&it.topic).or_default().push(it.partition.to_string());
    }
    Vec::from_iter(topics.iter().map(|(name, list)| format!("{name}:{}", list.join(",")))).join(" ")
}
