//! kubectl and helm, for what a user does with them.

use std::{ffi::OsStr, process::Stdio};

use anyhow::{Context, Result, ensure};
use tokio::{io::AsyncWriteExt, process::Child};

use super::project_path;

/// A program that runs in the project's root directory.
pub struct Command(tokio::process::Command);

pub fn kubectl(arguments: &[&str]) -> Command {
    Command::new("kubectl").args(arguments)
}

pub fn helm(arguments: &[&str]) -> Command {
    Command::new("helm").args(arguments)
}

/// `e2e/cluster`, which can act only on the local cluster.
pub fn local_cluster(arguments: &[&str]) -> Command {
    Command::new(project_path("e2e/cluster")).args(arguments)
}

impl Command {
    pub(super) fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = tokio::process::Command::new(program);
        command.current_dir(project_path("")).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command)
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.0.args(arguments);
        self
    }

    /// Starts the program, with pipes for all three streams.
    pub fn spawn(&mut self) -> Result<Child> {
        self.0.spawn().with_context(|| format!("starting {:?}", self.0.as_std().get_program()))
    }

    /// The program's standard output. If it fails, the error is its standard error.
    pub async fn run(self) -> Result<String> {
        self.run_with_input("").await
    }

    pub async fn run_with_input(mut self, input: &str) -> Result<String> {
        let mut child = self.spawn()?;
        child.stdin.take().context("no standard input")?.write_all(input.as_bytes()).await?;
        let output = child.wait_with_output().await?;
        let command = self.0.as_std();
        ensure!(
            output.status.success(),
            "{}\n({}: {:?} {:?})",
            String::from_utf8_lossy(&output.stderr).trim_end(),
            output.status,
            command.get_program(),
            command.get_args().collect::<Vec<_>>()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
