//! What the reassign commands print.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;
use klamm_client::{Reassignment, TopicPartition};
use klamm_wire::NodeId;
use klamm_wire::messages::rebalance::{BrokerLoad, DescribeRebalanceResponse, PlannedMove};
use serde_json::{Value, json};

use super::throttle::Throttle;
use crate::output::{Report, node_list, nodes_json, or_dash, printable, span, table};

pub fn bytes_of(moves: &[PlannedMove]) -> u64 {
    moves.iter().filter_map(|it| known(it.bytes)).fold(0, u64::saturating_add)
}

pub fn summary(moves: &[PlannedMove]) -> String {
    let copies = moves.iter().flat_map(|it| it.to.iter().filter(|node| !it.from.contains(node)));
    match moves.len() {
        0 => "No partition needs to move.".to_owned(),
        partitions => format!(
            "The plan changes {}, and copies {} in {}.",
            count(partitions, "partition"),
            ByteSize(bytes_of(moves)),
            count(copies.count(), "new replica"),
        ),
    }
}

pub fn plan(moves: &[PlannedMove]) -> Report {
    let row = |it: &PlannedMove| {
        let (from, to, size) = (node_list(&it.from), node_list(&it.to), known(it.bytes));
        [it.topic.clone(), it.partition.to_string(), from, to, or_dash(size.map(ByteSize))]
    };
    let rows = match moves {
        [] => String::new(),
        _ => table(["TOPIC", "PARTITION", "FROM", "TO", "TO COPY"], moves.iter().map(row)) + "\n",
    };
    Report { text: format!("{rows}{}\n", summary(moves)), json: plan_json(moves) }
}

pub fn started(moves: &[PlannedMove]) -> Report {
    let text = format!("{}\nStarted. `klamm reassign status --wait` follows it.\n", summary(moves));
    Report { text, json: plan_json(moves) }
}

/// It is Kafka's reassignment JSON too, with fields that readers of that ignore.
fn plan_json(moves: &[PlannedMove]) -> Value {
    let entry = |it: &PlannedMove| {
        json!({
            "topic": it.topic,
            "partition": it.partition,
            "replicas": nodes_json(&it.to),
            "from": nodes_json(&it.from),
            "bytes": it.bytes,
        })
    };
    let partitions = Value::from_iter(moves.iter().map(entry));
    json!({ "version": 1, "partitions": partitions, "bytes": bytes_of(moves) })
}

pub fn is_idle(state: &DescribeRebalanceResponse) -> bool {
    !state.is_running && state.moving_partitions == 0
}

/// One line, without the figures that are not known yet.
pub fn progress(state: &DescribeRebalanceResponse) -> String {
    if state.is_running && state.partitions_left == 0 {
        return "planning".to_owned();
    }
    let partitions = count(state.partitions_left.try_into().unwrap_or(0), "partition");
    let figures = [
        Some(format!("{partitions} left")),
        known(state.bytes_left).map(|bytes| ByteSize(bytes).to_string()),
        known(state.bytes_per_second).map(|rate| format!("{}/s", ByteSize(rate))),
        time_left(state).map(|time| format!("about {time}")),
    ];
    Vec::from_iter(figures.into_iter().flatten()).join(", ")
}

/// What keeps the moves from ending, or a drained broker from being stopped.
pub fn warnings(state: &DescribeRebalanceResponse) -> Vec<String> {
    let outpaced = "writes arrive as fast as they are copied, so the moves will not end; raise the \
                    throttle";
    let voters = brokers_where(state, |it| it.is_draining && it.is_voter);
    let warnings = [
        state.is_outpaced.then(|| outpaced.to_owned()),
        state.obstacle.as_deref().map(printable),
        (is_idle(state) && !voters.is_empty()).then(|| {
            format!(
                "draining broker(s) {} still vote; keep them running until a broker with the \
                 controller role has taken over",
                node_list(&voters)
            )
        }),
    ];
    warnings.into_iter().flatten().collect()
}

pub fn status(
    state: &DescribeRebalanceResponse,
    moves: &BTreeMap<TopicPartition, Reassignment>,
) -> Report {
    let mut sections = vec![overview(state)];
    if !moves.is_empty() {
        let row = |(id, it): (&TopicPartition, &Reassignment)| {
            let [to, adding, removing] =
                [&it.target(), &it.adding, &it.removing].map(|nodes| node_list(nodes));
            [id.topic.clone(), id.partition.to_string(), to, adding, removing]
        };
        let headings = ["TOPIC", "PARTITION", "TO", "ADDING", "REMOVING"];
        sections.push(table(headings, moves.iter().map(row)));
    }
    let headings = ["BROKER", "RACK", "STATE", "VOTER", "REPLICAS", "LEADERS"];
    sections.push(table(headings, state.brokers.iter().map(broker_row)));
    let warnings = warnings(state).into_iter().map(|warning| format!("Warning: {warning}.\n"));
    sections.extend(warnings);
    Report { text: sections.join("\n"), json: status_json(state, moves) }
}

fn overview(state: &DescribeRebalanceResponse) -> String {
    if is_idle(state) {
        return "No partition is moving.\n".to_owned();
    }
    let throttle = Some(Throttle(state.throttle)).filter(|_| state.is_running);
    let row = [
        state.moving_partitions.to_string(),
        state.partitions_left.to_string(),
        or_dash(known(state.bytes_left).map(ByteSize)),
        or_dash(known(state.bytes_per_second).map(|rate| format!("{}/s", ByteSize(rate)))),
        or_dash(time_left(state)),
        throttle.map_or("Kafka's settings".to_owned(), |it| it.to_string()),
    ];
    table(["MOVING", "LEFT", "TO COPY", "CLUSTER RATE", "TIME LEFT", "THROTTLE"], [row])
}

fn broker_row(broker: &BrokerLoad) -> [String; 6] {
    let drain = match (broker.is_draining, broker.replicas > 0 || broker.is_voter) {
        (false, _) => "",
        (true, true) => ", draining",
        (true, false) => ", drained",
    };
    [
        broker.id.to_string(),
        or_dash(broker.rack.as_ref()),
        format!("{}{drain}", if broker.is_fenced { "down" } else { "up" }),
        if broker.is_voter { "yes" } else { "no" }.to_owned(),
        broker.replicas.to_string(),
        broker.leaders.to_string(),
    ]
}

fn status_json(
    state: &DescribeRebalanceResponse,
    moves: &BTreeMap<TopicPartition, Reassignment>,
) -> Value {
    let moving = moves.iter().map(|(id, it)| {
        json!({
            "topic": id.topic,
            "partition": id.partition,
            "replicas": nodes_json(&it.target()),
            "adding": nodes_json(&it.adding),
            "removing": nodes_json(&it.removing),
        })
    });
    let brokers = state.brokers.iter().map(|it| {
        json!({
            "id": it.id.0,
            "rack": it.rack,
            "state": if it.is_fenced { "down" } else { "up" },
            "draining": it.is_draining,
            "voter": it.is_voter,
            "replicas": it.replicas,
            "leaders": it.leaders,
        })
    });
    let factors = state.factors.iter().map(|it| (it.topic.clone(), json!(it.factor)));
    json!({
        "active": !is_idle(state),
        "rebalance": state.is_running.then(|| json!({
            "balance": state.evens_out,
            "throttle": Throttle(state.throttle).rate(),
            "replication_factors": Value::Object(factors.collect()),
        })),
        "partitions_left": state.partitions_left,
        "bytes_left": known(state.bytes_left),
        "bytes_per_second": known(state.bytes_per_second),
        "seconds_left": known(state.seconds_left),
        "outpaced": state.is_outpaced,
        "obstacle": state.obstacle,
        "moving": Value::from_iter(moving),
        "brokers": Value::from_iter(brokers),
    })
}

pub fn throttled(rate: Throttle) -> Report {
    Report {
        text: format!("The throttle is now {rate}.\n"),
        json: json!({ "throttle": rate.rate() }),
    }
}

pub fn cancelled(before: &DescribeRebalanceResponse, after: &DescribeRebalanceResponse) -> Report {
    let moves = |number: i32| count(number.try_into().unwrap_or(0), "move");
    let mut text = if is_idle(before) {
        "No partition is moving.\n".to_owned()
    } else {
        let cancelled = moves(before.moving_partitions);
        format!("Cancelled {cancelled}. Partitions that have arrived stay where they are.\n")
    };
    if after.moving_partitions > 0 {
        let returning = moves(after.moving_partitions);
        text += &format!("For {returning}, the way back waits until old replicas are in sync.\n");
    }
    let draining = brokers_where(after, |it| it.is_draining);
    if !draining.is_empty() {
        text += &format!(
            "Broker(s) {0} still get no new replicas; `klamm reassign cancel --undrain {0}` ends \
             that.\n",
            node_list(&draining)
        );
    }
    let json = json!({
        "cancelled": before.moving_partitions,
        "returning": after.moving_partitions,
        "draining": nodes_json(&draining),
    });
    Report { text, json }
}

fn brokers_where(state: &DescribeRebalanceResponse, test: fn(&BrokerLoad) -> bool) -> Vec<NodeId> {
    state.brokers.iter().filter(|it| test(it)).map(|it| it.id).collect()
}

fn time_left(state: &DescribeRebalanceResponse) -> Option<String> {
    known(state.seconds_left).map(|seconds| span(Duration::from_secs(seconds)))
}

fn known(figure: i64) -> Option<u64> {
    figure.try_into().ok()
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
