//! The offsets that wait for their transactions to end.
//!
//! Of two offsets for a partition, the later in the log wins, whichever commits last. That is what
//! compaction makes of them too.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::ProducerId;

use crate::GroupId;
use crate::record::OffsetCommitValue;

/// A topic's name and a partition.
pub(crate) type Place = (String, i32);
/// In the order of the log, and all after the committed offset.
type Queue = Vec<(ProducerId, OffsetCommitValue)>;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Staged {
    by_group: BTreeMap<GroupId, BTreeMap<Place, Queue>>,
    by_producer: BTreeSet<(ProducerId, GroupId, Place)>,
}

impl Staged {
    pub fn len(&self) -> usize {
        self.by_producer.len()
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.by_group.keys()
    }

    pub fn of(&self, group: &str) -> impl Iterator<Item = (&Place, &Queue)> {
        self.by_group.get(group).into_iter().flatten()
    }

    pub fn has(&self, group: &str, topic: &str, partition: i32) -> bool {
        let places = self.by_group.get(group);
        places.is_some_and(|places| places.contains_key(&(topic.to_owned(), partition)))
    }

    pub fn add(
        &mut self,
        producer: ProducerId,
        group: GroupId,
        place: Place,
        new: OffsetCommitValue,
    ) {
        self.by_producer.insert((producer, group.clone(), place.clone()));
        let queue = self.by_group.entry(group).or_default().entry(place).or_default();
        queue.retain(|(id, _)| *id != producer);
        queue.push((producer, new));
    }

    /// For a record outside any transaction, which comes after all that are staged.
    pub fn supersede(&mut self, group: &GroupId, topic: &str, partition: i32) {
        if self.by_group.contains_key(group) {
            self.take(group, &(topic.to_owned(), partition), std::mem::take);
        }
    }

    /// Returns the offsets that now count.
    pub fn end(
        &mut self,
        producer: ProducerId,
        is_commit: bool,
    ) -> Vec<(GroupId, Place, OffsetCommitValue)> {
        let first = (producer, GroupId::default(), (String::new(), i32::MIN));
        let own = self.by_producer.range(first..).take_while(|(id, ..)| *id == producer);
        let mut committed = Vec::new();
        for (_, group, place) in Vec::from_iter(own.cloned()) {
            let mut ended = self.take(&group, &place, |queue| {
                let Some(at) = queue.iter().position(|(id, _)| *id == producer) else {
                    return Vec::new();
                };
                queue.drain(if is_commit { 0..=at } else { at..=at }).collect()
            });
            committed.extend(ended.pop().filter(|_| is_commit).map(|(_, it)| (group, place, it)));
        }
        committed
    }

    fn take(
        &mut self,
        group: &GroupId,
        place: &Place,
        choose: impl FnOnce(&mut Queue) -> Queue,
    ) -> Queue {
        let Some(places) = self.by_group.get_mut(group) else { return Vec::new() };
        let taken = places.get_mut(place).map(choose).unwrap_or_default();
        if places.get(place).is_some_and(Vec::is_empty) {
            places.remove(place);
        }
        if places.is_empty() {
            self.by_group.remove(group);
        }
        for (producer, _) in &taken {
            self.by_producer.remove(&(*producer, group.clone(), place.clone()));
        }
        taken
    }
}
