//! Fuzz targets: plain functions that take any bytes, and panic if Klamm handles them wrongly.
//!
//! `docs/fuzzing.md` says what each one checks and how to run it.

mod batch;
mod input;
mod memory;
mod properties;
mod recovery;
mod request;
mod sasl;
#[cfg(test)]
mod tests;

#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Well-formed inputs to start from, the same ones every time.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 5] = [
    Target { name: "requests", run: request::run, seeds: request::seeds },
    Target { name: "sasl", run: sasl::run, seeds: sasl::seeds },
    Target { name: "batches", run: batch::run, seeds: batch::seeds },
    Target { name: "recovery", run: recovery::run, seeds: recovery::seeds },
    Target { name: "properties", run: properties::run, seeds: properties::seeds },
];
