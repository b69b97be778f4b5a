//! Runs many seeds and reports on them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::run::{Outcome, run};

/// Seeds that once failed, each with what it found.
const REGRESSIONS: &[(u64, &str)] = &[
    (97, "the metadata log built on a frame whose sync had failed"),
    (174, "a follower that started at its leader's start stored a retry twice"),
    (176, "the last replica in sync kept leading with damage that no follower could pass"),
    (202, "an election after a blackout waited for ever for a damaged log"),
    (208, "an election after a blackout waited for ever for a damaged log"),
    (312, "the metadata log built on a frame whose sync had failed"),
    (369, "a snapshot sent to a silent member held up its metadata for a minute"),
    (1164, "a follower that had recovered a damaged leader epoch never caught up"),
    (1682, "the delivery of markers spun once Raft had stopped"),
    (2859, "the simulated producer went back to a deposed leader"),
    (3884, "a broker whose joining never committed did not ask again"),
    (5087, "the simulated admin left a throttle of 0 behind when its last request failed"),
];
const FIXED_SEEDS: Range<u64> = 0..300;
const REPEATED_SEEDS: Range<u64> = 0..25;
/// Further failures get one line each.
const ACCOUNTS_SHOWN: usize = 1;

#[derive(Default)]
pub struct Suite {
    runs: usize,
    failures: usize,
    simulated: Duration,
    counts: BTreeMap<&'static str, u64>,
}

impl Suite {
    /// Prints a summary after `work`, and returns whether every run passed.
    pub fn report(work: impl FnOnce(&mut Self)) -> bool {
        let (mut suite, started) = (Self::default(), Instant::now());
        work(&mut suite);
        let Self { runs, failures, simulated, counts } = suite;
        counts.iter().for_each(|(what, count)| println!("{count:>10} {what}"));
        let (simulated, real) = (simulated.as_secs(), started.elapsed().as_secs());
        println!("{runs} runs, {failures} failed, {simulated} s simulated in {real} s");
        failures == 0
    }

    pub fn explore(&mut self, seeds: Range<u64>) {
        let is_single = seeds.end - seeds.start == 1;
        for seed in seeds {
            let digest = self.run(seed).digest;
            if is_single {
                println!("seed {seed} has digest {digest:016x}");
            }
        }
    }

    pub fn test(&mut self) {
        for (seed, finding) in REGRESSIONS {
            if self.run(*seed).violation.is_some() {
                println!("  this seed once found that {finding}");
            }
        }
        let digests: BTreeMap<_, _> = FIXED_SEEDS.map(|it| (it, self.run(it).digest)).collect();
        // Much has run in between, so state that outlives a run would show too.
        for seed in REPEATED_SEEDS {
            let (first, second) = (digests[&seed], self.run(seed).digest);
            if first != second {
                println!(
                    "seed {seed} is not reproducible: digest {first:016x}, then {second:016x}"
                );
                self.failures += 1;
            }
        }
    }

    fn run(&mut self, seed: u64) -> Outcome {
        let Some(outcome) = run(seed) else {
            println!("seed {seed} hangs: a task spins or is deadlocked\n{}", advice(seed));
            // Its thread cannot be stopped.
            std::process::exit(1);
        };
        self.runs += 1;
        self.simulated += outcome.simulated;
        for (what, count) in &outcome.counts {
            *self.counts.entry(what).or_default() += count;
        }
        if let Some(violation) = &outcome.violation {
            println!("seed {seed} failed at {:.3} s: {violation}", outcome.simulated.as_secs_f64());
            if self.failures < ACCOUNTS_SHOWN {
                println!("{}{}", outcome.account, advice(seed));
            }
            self.failures += 1;
        }
        outcome
    }
}

fn advice(seed: u64) -> String {
    format!("To see it again with the brokers' logs: make sim FROM={seed} SEEDS=1 LOG=info")
}
