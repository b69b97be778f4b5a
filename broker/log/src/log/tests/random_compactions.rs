//! Random transactions on three replicas, which compact by themselves and lose power at any call.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::keyed::*;
use super::*;

const REPLICAS: usize = 3;

/// What a consumer makes of some records.
fn table<'a>(records: impl Iterator<Item = &'a String>) -> BTreeMap<&'a str, &'a str> {
    let mut table: BTreeMap<_, _> = records.map(|it| it.split_once('=').unwrap()).collect();
    table.retain(|_, value| !value.is_empty());
    table
}

#[derive(Default)]
struct Writer {
    epoch: i16,
    open: Vec<(i64, String)>,
}

struct Run {
    random: StdRng,
    replicas: Vec<Rig>,
    writers: [Writer; 3],
    committed: BTreeMap<i64, String>,
    now: i64,
}

impl Run {
    fn write(&mut self) {
        let (key, id) = (self.random.random_range(0..6), self.random.random_range(0..4));
        let record = if self.random.random_bool(0.3) {
            format!("{key}=")
        } else {
            format!("{key}={}", self.now)
        };
        let (leader, end) = (&mut self.replicas[0], self.random.random_bool(0.4));
        let (offset, producer) = (leader.log.end_offset(), i64::try_from(id).unwrap());
        match self.writers.get_mut(id) {
            None => {
                leader.write(&[&record]);
                self.committed.insert(offset, record);
            }
            Some(Writer { epoch, open }) if end => {
                let is_commit = self.random.random_bool(0.6);
                leader.append(marker(producer, *epoch + 1, (*epoch).into(), is_commit), 0).unwrap();
                self.committed.extend(open.drain(..).filter(|_| is_commit));
                *epoch += 1;
            }
            Some(Writer { epoch, open }) => {
                let batch =
                    in_transaction(producer, *epoch, open.len().try_into().unwrap(), &record);
                leader.confirmed(batch, (*epoch).into()).unwrap();
                open.push((offset, record));
            }
        }
    }

    fn compact(&mut self, number: usize) {
        let everywhere = self.replicas.iter().map(|it| it.log.stored_clean_offset()).min().unwrap();
        self.replicas[0].log.note_clean_everywhere(everywhere);
        let rig = &mut self.replicas[number];
        rig.sync();
        let is_cut_short = self.random.random_bool(0.5);
        if is_cut_short {
            rig.disk.halt_after(self.random.random_range(0..90));
        }
        let memory = if self.random.random_bool(0.3) { 200 } else { MEMORY };
        let outcome = try_compact(&mut rig.log, memory, self.now);
        match is_cut_short {
            true if self.random.random_bool(0.7) => rig.lose_power(),
            true => rig.crash().unwrap(),
            false => _ = outcome.unwrap(),
        }
    }

    /// From any replica that is further on, as after a change of leader.
    fn copy(&mut self, number: usize, fetches: usize) {
        let source = self.random.random_range(0..REPLICAS);
        if let Ok([from, to]) = self.replicas.get_disjoint_mut([source, number])
            && from.log.end_offset() >= to.log.end_offset()
        {
            copy(&from.log, &mut to.log, fetches);
        }
    }

    fn check(&mut self, number: usize, seed: u64) {
        let log = &mut self.replicas[number].log;
        let found = committed_records(log, 200);
        assert!(found.iter().all(|(at, it)| self.committed.get(at) == Some(it)), "seed {seed}");
        let (end, stable) = (log.end_offset(), log.advance_stable_offset(log.end_offset()));
        let open = self.writers.iter().filter_map(|it| Some(it.open.first()?.0));
        if end == self.replicas[0].log.end_offset() {
            assert_eq!(stable, open.fold(end, i64::min), "seed {seed}");
            let expected = table(self.committed.range(..stable).map(|(_, it)| it));
            assert_eq!(table(found.iter().map(|(_, it)| it)), expected, "seed {seed}");
        }
    }
}

#[test]
fn every_replica_keeps_the_last_committed_value_of_each_key_and_no_deleted_one() {
    let mut have_dropped = 0;
    for seed in 0..40 {
        let replicas = (0..REPLICAS).map(|_| Rig::seeded(seed, compacted())).collect();
        let (random, (writers, committed)) = (StdRng::seed_from_u64(seed), Default::default());
        let mut run = Run { random, replicas, writers, committed, now: 0 };
        for _ in 0..250 {
            run.now += 100;
            let number = run.random.random_range(0..REPLICAS);
            match run.random.random_range(0..40) {
                0..18 => run.write(),
                18..26 => run.compact(number),
                26..32 => run.copy(number, 2),
                32..39 => run.copy(number, ALL),
                _ if number > 0 => run.replicas[number] = Rig::seeded(seed, compacted()),
                _ => {}
            }
            run.check(number, seed);
        }
        have_dropped += usize::from(run.replicas[0].log.clean_everywhere() > 0);
    }
    assert!(have_dropped > 30, "{have_dropped}");
}
