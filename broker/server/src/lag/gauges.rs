//! The latest survey as metrics. A figure that is not known has no series.

use std::cmp::Reverse;
use std::fmt;

use klamm_metadata::Image;
use klamm_wire::messages::describe_lag::Lag;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

use super::summary::GroupSummary;
use super::survey::Survey;
use crate::broker::Broker;

const MAX_GROUPS: usize = 2_000;
const MAX_PARTITIONS: usize = 10_000;
/// A group's id may have 32 KiB, and each of its series repeats it.
const MAX_GROUP_ID_BYTES: usize = 512;

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
pub(crate) struct Gauges {
    groups: Vec<Row>,
    partitions: Vec<Row>,
    omitted_groups: usize,
    omitted_partitions: usize,
}

#[derive(Debug)]
struct Row {
    labels: Labels,
    lag: Lag,
    skew_percent: Option<u8>,
}

/// A name, its help, and its value for a row.
type Gauge = (&'static str, &'static str, fn(&Row) -> Option<f64>);

const GROUP_GAUGES: [Gauge; 6] = [
    ("group_lag_records", "Unread offsets in the partitions that could be measured.", records),
    ("group_lag_seconds", "The age of the oldest unread record.", seconds),
    ("group_lag_skew_ratio", "From 0 for even lag, to 1 for lag in one partition only.", |row| {
        row.skew_percent.map(|percent| f64::from(percent) / 100.0)
    }),
    ("group_time_to_loss_seconds", "Until retention may delete an unread record.", |row| {
        row.lag.time_to_loss.map(|time| time.as_secs_f64())
    }),
    ("group_lost_records", "Offsets after the commits that were deleted unread.", |row| {
        (row.lag.lost_records > 0 || row.lag.total().is_some())
            .then_some(row.lag.lost_records as f64)
    }),
    ("group_unknown_partitions", "Partitions that could not be measured.", |row| {
        Some(row.lag.unknown_partitions.into())
    }),
];

const PARTITION_GAUGES: [Gauge; 2] = [
    ("group_partition_lag_records", "Unread offsets in one partition.", records),
    ("group_partition_lag_seconds", "The age of one partition's oldest unread record.", seconds),
];

fn records(row: &Row) -> Option<f64> {
    (row.lag.records > 0 || row.lag.total().is_some()).then_some(row.lag.records as f64)
}

fn seconds(row: &Row) -> Option<f64> {
    row.lag.age.map(|age| age.as_secs_f64())
}

impl Gauges {
    pub fn read(broker: &Broker) -> Self {
        Self::of(&broker.lag.latest(), &broker.image())
    }

    /// Where there are too many, those that are worst off are kept.
    fn of(survey: &Survey, image: &Image) -> Self {
        let urgency = |lag: &Lag| Reverse((lag.verdict, lag.records));
        let named = survey.groups.iter().filter(|(id, _)| id.len() <= MAX_GROUP_ID_BYTES);
        let mut groups: Vec<_> = named.map(|(id, it)| (id, GroupSummary::of(it, image))).collect();
        groups.sort_by_key(|(_, summary)| urgency(&summary.lag));
        groups.truncate(MAX_GROUPS);

        let mut partitions = Vec::new();
        for (id, summary) in &groups {
            for topic in &summary.topics {
                let entries = topic.partitions.iter();
                partitions.extend(entries.map(|(index, it)| (id, topic.name, index, it.lag)));
            }
        }
        partitions.sort_by_key(|(.., lag)| urgency(lag));
        let omitted_partitions = partitions.len().saturating_sub(MAX_PARTITIONS);
        let partitions =
            partitions.into_iter().take(MAX_PARTITIONS).map(|(id, topic, index, lag)| {
                let values = [id.to_string(), topic.to_owned(), index.to_string()];
                let labels = ["group", "topic", "partition"].into_iter().zip(values).collect();
                Row { labels, lag, skew_percent: None }
            });
        let rows = groups.iter().map(|(id, summary)| Row {
            labels: vec![("group", id.to_string())],
            lag: summary.lag,
            skew_percent: summary.skew.map(|skew| skew.percent),
        });
        Self {
            groups: rows.collect(),
            partitions: partitions.collect(),
            omitted_groups: survey.groups.len() - groups.len(),
            omitted_partitions,
        }
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for (gauges, rows) in
            [(&GROUP_GAUGES[..], &self.groups), (&PARTITION_GAUGES, &self.partitions)]
        {
            for (name, help, value) in gauges {
                let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
                for (row, value) in rows.iter().filter_map(|row| Some((row, value(row)?))) {
                    gauge.encode_family(&row.labels)?.encode_gauge(&value)?;
                }
            }
        }

        let (name, help) = ("group_lag_verdict", "1, with the group's verdict as a label.");
        let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for row in &self.groups {
            let verdict = [("verdict", row.lag.verdict.name())];
            gauge.encode_family(&(row.labels.as_slice(), verdict))?.encode_gauge(&1)?;
        }

        let (name, help) = ("group_lag_omitted", "Groups and partitions that have no series here.");
        let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        for (kind, count) in
            [("group", self.omitted_groups), ("partition", self.omitted_partitions)]
        {
            gauge.encode_family(&[("kind", kind)])?.encode_gauge(&count)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::survey::GroupSurvey;
    use super::*;

    #[test]
    fn of_too_many_groups_the_worst_keep_their_series() {
        let group = |id: String, left_out| {
            let partitions = Default::default();
            (id.into(), GroupSurvey { state: "Empty", members: 0, partitions, left_out })
        };
        let healthy = (0..MAX_GROUPS).map(|number| group(number.to_string(), 0));
        let others = [group("unmeasured".into(), 1), group("x".repeat(MAX_GROUP_ID_BYTES + 1), 1)];
        let survey = Survey { groups: healthy.chain(others).collect() };

        let gauges = Gauges::of(&survey, &Image::default());
        assert_eq!((gauges.groups.len(), gauges.omitted_groups), (MAX_GROUPS, 2));
        assert_eq!(gauges.groups[0].labels, [("group", "unmeasured".to_owned())]);
        assert_eq!((records(&gauges.groups[0]), records(&gauges.groups[1])), (None, Some(0.0)));
    }
}
