//! What the consumers of a workload write down, and what follows from it.
//!
//! A pod's log goes with the pod, so they write to a topic. It has one partition, which gives the
//! entries of a whole group one order.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::report::Settings;

pub type Partitions = BTreeSet<i32>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub pod: String,
    /// Since 1970.
    pub millis: u64,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// With the settings of its properties file.
    Started(Settings),
    Assigned(Partitions),
    Revoked(Partitions),
    /// Its heartbeats now name this generation, or member epoch.
    Generation(i32),
    /// The broker that it now reads each partition from.
    Fetching(BTreeMap<i32, i32>),
    /// Written down before the offsets are committed.
    Read(Vec<Record>),
    Stopping,
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: i64,
}

/// A consumer that runs, as its entries describe it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    pub settings: Settings,
    pub partitions: Partitions,
    pub generation: Option<i32>,
    pub sources: BTreeMap<i32, i32>,
}

/// The consumers that start in these entries and do not stop, by pod.
pub fn members(entries: &[Entry]) -> BTreeMap<String, Member> {
    let mut members = BTreeMap::new();
    for Entry { pod, event, .. } in entries {
        if let Event::Started(settings) = event {
            members.insert(pod.clone(), Member { settings: settings.clone(), ..Member::default() });
        }
        let Some(member) = members.get_mut(pod) else { continue };
        match event {
            Event::Assigned(partitions) => member.partitions.extend(partitions),
            Event::Revoked(partitions) => {
                member.partitions.retain(|it| !partitions.contains(it));
                // Its next heartbeat names the new one, which may be after its next assignment.
                member.generation = member.generation.filter(|_| partitions.is_empty());
            }
            Event::Generation(generation) => member.generation = Some(*generation),
            Event::Fetching(sources) => member.sources = sources.clone(),
            Event::Stopping => _ = members.remove(pod),
            Event::Started(_) | Event::Read(_) | Event::Stopped => {}
        }
    }
    members
}

/// A group at rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub generation: i32,
    /// By pod.
    pub shares: BTreeMap<String, Partitions>,
}

impl Assignment {
    /// Fails unless this many consumers have even shares of the partitions, in one generation.
    pub fn of(entries: &[Entry], pods: usize, partitions: usize) -> Result<Self> {
        let members = members(entries);
        let generation =
            members.values().find_map(|it| it.generation).context("none has joined")?;
        let is_even = |member: &Member| {
            (partitions / pods..=partitions.div_ceil(pods)).contains(&member.partitions.len())
        };
        let owned: Vec<_> = members.values().flat_map(|member| &member.partitions).collect();
        ensure!(
            members.len() == pods
                && members.values().all(|it| it.generation == Some(generation) && is_even(it))
                && owned.len() == partitions
                && BTreeSet::from_iter(owned).len() == partitions,
            "{members:?}"
        );
        let shares = members.into_iter().map(|(pod, member)| (pod, member.partitions)).collect();
        Ok(Self { generation, shares })
    }

    /// Fails if later entries show a rebalance. A consumer may stop, and get its share back.
    pub fn holds_through(&self, entries: &[Entry]) -> Result<()> {
        let mut stopping = BTreeSet::new();
        for entry @ Entry { pod, event, .. } in entries {
            let share = self.shares.get(pod).with_context(|| format!("{pod} is new"))?;
            match event {
                Event::Stopping => _ = stopping.insert(pod),
                Event::Started(_) => _ = stopping.remove(pod),
                Event::Revoked(partitions) if !partitions.is_empty() && !stopping.contains(pod) => {
                    bail!("partitions were taken away: {entry:?}")
                }
                Event::Assigned(partitions) if !partitions.is_subset(share) => {
                    bail!("partitions moved: {entry:?}, which had {share:?}")
                }
                Event::Generation(generation) if *generation != self.generation => {
                    bail!("the generation is no longer {}: {entry:?}", self.generation)
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub fn records(entries: &[Entry]) -> impl Iterator<Item = &Record> {
    entries.iter().flat_map(|entry| match &entry.event {
        Event::Read(records) => records.as_slice(),
        _ => &[],
    })
}

/// Fails unless the records that were read are those from `starts` to `ends`, which have an offset
/// for each partition. Returns how many reads were repeats.
pub fn check_reads(entries: &[Entry], starts: &[i64], ends: &[i64]) -> Result<usize> {
    let ranges = (0..).zip(starts.iter().zip(ends));
    let due: BTreeSet<(i32, i64)> = ranges
        .flat_map(|(partition, (&start, &end))| (start..end).map(move |it| (partition, it)))
        .collect();
    let read: BTreeSet<_> = records(entries).map(|it| (it.partition, it.offset)).collect();
    if let Some((partition, offset)) = read.difference(&due).next() {
        bail!("offset {offset} of partition {partition} was read, outside {starts:?}..{ends:?}");
    }
    if let Some((partition, offset)) = due.difference(&read).next() {
        let missing = due.len() - read.len();
        bail!("{missing} records were not read, first offset {offset} of partition {partition}");
    }
    Ok(records(entries).count() - read.len())
}

#[cfg(test)]
mod tests {
    use super::{Event::*, *};

    fn entries(events: &[(&str, Event)]) -> Vec<Entry> {
        let entry = |(pod, event): (&str, Event)| Entry { pod: pod.into(), millis: 0, event };
        events.iter().cloned().map(entry).collect()
    }

    fn joins(pod: &str, partitions: &[i32], generation: i32) -> Vec<Entry> {
        let assigned = Assigned(partitions.iter().copied().collect());
        entries(&[(pod, Started(Settings::new())), (pod, assigned), (pod, Generation(generation))])
    }

    #[test]
    fn a_group_is_at_rest_only_with_even_shares_in_one_generation() {
        let beside_a = |b| Assignment::of(&[joins("a", &[0, 1], 4), b].concat(), 2, 4);
        assert_eq!(beside_a(joins("b", &[2, 3], 4)).unwrap().generation, 4);
        let rejoins = [("b", Revoked([2, 3].into())), ("b", Assigned([2, 3].into()))];
        for (fault, b) in [
            ("absent", vec![]),
            ("behind", joins("b", &[2, 3], 3)),
            ("short", joins("b", &[2], 4)),
            ("overlapping", joins("b", &[1, 2], 4)),
            ("rejoining", [joins("b", &[2, 3], 4), entries(&rejoins)].concat()),
            ("stopping", [joins("b", &[2, 3], 4), entries(&[("b", Stopping)])].concat()),
        ] {
            assert!(beside_a(b).is_err(), "{fault}");
        }
    }

    #[test]
    fn a_restart_is_no_rebalance_and_every_sign_of_one_is_noticed() {
        let before = Assignment::of(&[joins("a", &[0], 4), joins("b", &[1], 4)].concat(), 2, 2);
        let before = before.unwrap();
        let stop = entries(&[("a", Stopping), ("a", Revoked([0].into())), ("a", Stopped)]);
        let restart = [stop, joins("a", &[0], 4)].concat();
        before.holds_through(&restart).unwrap();
        for (sign, complaint) in [
            (("a", Revoked([0].into())), "taken away"),
            (("b", Assigned([0].into())), "moved"),
            (("b", Generation(5)), "no longer 4"),
            (("c", Stopped), "c is new"),
        ] {
            let error = before.holds_through(&[restart.clone(), entries(&[sign])].concat());
            assert!(error.unwrap_err().to_string().contains(complaint), "{complaint}");
        }
    }

    #[test]
    fn reads_must_cover_the_ranges_and_stay_within_them() {
        let check = |places: &[(i32, i64)]| {
            let record = |&(partition, offset)| Record { partition, offset, timestamp: 0 };
            let read = entries(&[("a", Read(places.iter().map(record).collect()))]);
            check_reads(&read, &[1, 0], &[3, 1]).map_err(|error| error.to_string())
        };
        assert_eq!(check(&[(0, 1), (1, 0), (0, 2), (0, 2)]), Ok(1));
        assert!(check(&[(0, 2), (1, 0)]).unwrap_err().contains("first offset 1 of partition 0"));
        assert!(check(&[(0, 0), (0, 1), (0, 2), (1, 0)]).unwrap_err().contains("outside"));
    }
}
