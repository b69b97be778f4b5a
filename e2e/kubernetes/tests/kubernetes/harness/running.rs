//! Commands that run beside a scenario.

use anyhow::{Context, Result, bail};
use klamm_e2e::report::Produced;
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
    task::JoinHandle,
};

use super::command::Command;

/// A `klamm-load` command. What it complains of goes to the test's output.
pub struct Running {
    who: &'static str,
    child: Child,
    reports: Lines<BufReader<ChildStdout>>,
    /// Ends with the command's own error, if it had one.
    complaints: JoinHandle<Option<String>>,
}

impl Running {
    pub(super) fn start(who: &'static str, mut command: Command) -> Result<Self> {
        let mut child = command.spawn()?;
        let reports = BufReader::new(child.stdout.take().context("no standard output")?).lines();
        let mut lines = BufReader::new(child.stderr.take().context("no standard error")?).lines();
        let complaints = tokio::spawn(async move {
            let mut error = None;
            while let Ok(Some(line)) = lines.next_line().await {
                println!("{who}: {line}");
                error = line.strip_prefix("Error: ").map(str::to_owned).or(error);
            }
            error
        });
        Ok(Self { who, child, reports, complaints })
    }

    /// Waits for the next report.
    pub(super) async fn report<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.reports.next_line().await? {
            Some(line) => Ok(serde_json::from_str(&line)?),
            None => self.failure().await,
        }
    }

    pub(super) async fn tell(&mut self, line: &str) -> Result<()> {
        let input = self.child.stdin.as_mut().context("no standard input")?;
        match input.write_all(format!("{line}\n").as_bytes()).await {
            Ok(()) => Ok(()),
            Err(_) => self.failure().await,
        }
    }

    /// Ends its standard input, and returns its last report.
    pub(super) async fn finish<T: DeserializeOwned>(mut self) -> Result<T> {
        drop(self.child.stdin.take());
        let mut last = None;
        while let Some(line) = self.reports.next_line().await? {
            last = Some(line);
        }
        match last {
            Some(line) if self.child.wait().await?.success() => Ok(serde_json::from_str(&line)?),
            _ => self.failure().await,
        }
    }

    async fn failure<T>(&mut self) -> Result<T> {
        let error = (&mut self.complaints).await?;
        bail!("the {} failed: {}", self.who, error.as_deref().unwrap_or("see its output"))
    }
}

pub struct RunningProducer(Running);

impl RunningProducer {
    pub(super) fn start(command: Command) -> Result<Self> {
        Running::start("producer", command).map(Self)
    }

    pub async fn until_acknowledged(&mut self, records: u64) -> Result<()> {
        while self.0.report::<Produced>().await?.acknowledged < records {}
        Ok(())
    }

    /// Releases the records that were held back, and waits for the last acknowledgement.
    pub async fn finish(self) -> Result<Produced> {
        self.0.finish().await
    }
}
