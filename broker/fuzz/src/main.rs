//! libFuzzer's entry point. Built without libFuzzer, it runs a target on the files that it is given.

#![cfg_attr(feature = "libfuzzer", no_main)]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use klamm_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("set FUZZ_TARGET to one of {:?}", TARGETS.map(|target| target.name));
        process::exit(2)
    })
});

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));

fn write_seeds() {
    let Some(corpus) = env::var_os("FUZZ_CORPUS") else { return };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        let path = Path::new(&corpus).join(format!("seed-{number}"));
        fs::write(path, seed).expect("FUZZ_CORPUS names a directory that can be written");
    }
}

#[cfg(not(feature = "libfuzzer"))]
fn main() -> std::io::Result<()> {
    for path in env::args_os().skip(1) {
        (TARGET.run)(&fs::read(path)?);
    }
    Ok(())
}
