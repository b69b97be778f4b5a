//! Runs each target without a fuzzer: on its seeds, on changes to them, and on its findings.

use std::path::Path;
use std::{fs, panic};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::TARGETS;

fn check(name: &str, mutants: usize) {
    let target = TARGETS.iter().find(|target| target.name == name).unwrap();
    let (seeds, mut random) = ((target.seeds)(), Xoshiro256PlusPlus::seed_from_u64(0));
    let mutants = seeds.iter().cycle().take(mutants).map(|seed| {
        let mut input = seed.clone();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(..input.len());
            input[at] = [0, 1, 2, 0x7f, 0xff, random.random()][random.random_range(..6_usize)];
        }
        input
    });
    for input in seeds.iter().cloned().chain(mutants) {
        let outcome = panic::catch_unwind(|| (target.run)(&input));
        assert!(outcome.is_ok(), "{name} fails on b\"{}\"", input.escape_ascii());
    }
}

#[test]
fn requests() {
    check("requests", 10_000);
}

#[test]
fn sasl() {
    check("sasl", 2_000);
}

#[test]
fn batches() {
    check("batches", 2_000);
}

#[test]
fn recovery() {
    check("recovery", 200);
}

#[test]
fn properties() {
    check("properties", 500);
}

/// A finding is kept as `findings/TARGET/what-went-wrong`.
#[test]
fn findings_stay_fixed() {
    let list = |dir: &Path| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    for dir in list(&Path::new(env!("CARGO_MANIFEST_DIR")).join("findings")) {
        let target = TARGETS.iter().find(|target| dir.ends_with(target.name)).unwrap();
        for path in list(&dir) {
            let input = fs::read(&path).unwrap();
            assert!(panic::catch_unwind(|| (target.run)(&input)).is_ok(), "{}", path.display());
        }
    }
}
