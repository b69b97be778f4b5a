//! Klamm alone, at one size and at ten times that.

pub mod connections;
pub mod groups;
pub mod log;
pub mod members;
pub mod partitions;
pub mod readers;
mod sweep;

use std::time::Instant;

use anyhow::{Result, ensure};
use klamm_local_tests::Node;

use crate::disk;
use crate::options::Options;
use crate::report::{Figures, print_table};
use crate::wait::until;

const MEMORY: &str = "RSS of the largest broker, MiB";

struct Pair<'a> {
    title: &'a str,
    note: &'a str,
    smaller: u32,
}

impl Pair<'_> {
    async fn run(
        self,
        options: &Options,
        measure: impl AsyncFn(u32, &mut Figures) -> Result<()>,
    ) -> Result<()> {
        let sizes = [self.smaller, self.smaller * 10];
        let names = sizes.map(|size| size.to_string());
        let mut columns = names.each_ref().map(|name| (name.as_str(), Figures::default()));
        for _ in 0..options.scale_rounds {
            for (size, (_, figures)) in sizes.into_iter().zip(&mut columns) {
                disk::write_back()?;
                measure(size, figures).await?;
            }
        }
        print_table(self.title, self.note, &columns, &[[1, 0]]);
        Ok(())
    }
}

/// Starts a node, and returns the seconds until `/readyz` succeeds.
async fn seconds_to_ready(node: &Node) -> Result<f64> {
    let began = Instant::now();
    node.start();
    until("a restarted node", async || {
        ensure!(node.is_ready().await, "it is not ready");
        Ok(began.elapsed().as_secs_f64())
    })
    .await
}
