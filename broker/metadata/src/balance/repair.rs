//! Gives each partition its number of replicas, spread over racks as evenly as they can be.

use super::Scope;
use super::broker_set::BrokerSet;
use super::draft::{Draft, Rows};

pub fn repair(draft: &mut Draft, scope: Scope) {
    let size = draft.topology.len();
    let mut repair = Repair {
        draft,
        row: Vec::new(),
        loads: draft.loads(),
        in_topic: vec![0; size],
        vacancies: BrokerSet::empty(size),
    };
    let mut repaired = Rows::new();
    for topic in &draft.topics {
        draft.count(topic.clone(), &mut repair.in_topic);
        for partition in topic.clone() {
            repaired.push(repair.replicas_for(partition, scope));
        }
    }
    draft.after = repaired;
}

struct Repair<'a> {
    draft: &'a Draft<'a>,
    /// The replicas of the partition at hand.
    row: Vec<usize>,
    loads: Vec<usize>,
    in_topic: Vec<usize>,
    vacancies: BrokerSet,
}

impl Repair<'_> {
    fn replicas_for(&mut self, partition: usize, scope: Scope) -> &[usize] {
        self.row.clear();
        self.row.extend_from_slice(&self.draft.before[partition]);
        let copies = self.draft.placed[partition].copies();
        (copies..self.row.len()).for_each(|_| self.drop_one(partition));
        (self.row.len()..copies).for_each(|_| self.add_one());
        while scope > Scope::Required && self.is_crowded() {
            self.drop_one(partition);
            self.add_one();
        }
        &self.row
    }

    /// Whether a rack with a broker to spare holds at least two replicas fewer than another.
    fn is_crowded(&mut self) -> bool {
        let topology = self.draft.topology;
        let most = self.row.iter().map(|broker| topology.in_rack(&self.row, *broker)).max();
        let Some(most @ 2..) = most else { return false };
        topology.vacancies(&self.row, most - 1, &mut self.vacancies);
        !self.vacancies.is_empty()
    }

    fn drop_one(&mut self, partition: usize) {
        let draft = self.draft;
        let dropped = self.row.iter().copied().max_by_key(|&broker| {
            (
                draft.topology.in_rack(&self.row, broker),
                draft.is_lagging(partition, broker),
                !draft.leads(partition, broker),
                self.in_topic[broker],
                self.loads[broker],
            )
        });
        let Some(dropped) = dropped else { return };
        self.row.retain(|broker| *broker != dropped);
        self.in_topic[dropped] -= 1;
        self.loads[dropped] -= 1;
    }

    fn add_one(&mut self) {
        let added = (1..=self.row.len() + 1).find_map(|limit| {
            self.draft.topology.vacancies(&self.row, limit, &mut self.vacancies);
            self.vacancies.iter().min_by_key(|&broker| (self.in_topic[broker], self.loads[broker]))
        });
        let Some(added) = added else { return };
        self.row.push(added);
        self.in_topic[added] += 1;
        self.loads[added] += 1;
    }
}
