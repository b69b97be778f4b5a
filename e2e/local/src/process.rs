//! Child processes that cannot outlive this one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::{env, fs, io, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::eventually;

type Order = (Command, mpsc::Sender<io::Result<Child>>);

/// The kernel sends the parent-death signal when the *thread* that forked ends, so one thread that
/// never ends does all the forking.
static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
    let (sender, orders) = mpsc::channel::<Order>();
    thread::spawn(move || {
        for (mut command, reply) in orders {
            reply.send(command.spawn()).expect("the caller waits for its child");
        }
    });
    sender
});

/// A command that the kernel kills when this process ends, however it ends.
#[derive(Debug)]
pub struct Program(Command);

impl Program {
    /// Variables that would configure a broker or a client are not passed on.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new("setpriv");
        // The shell catches a parent that died before the signal was asked for.
        command.args(["--pdeathsig", "KILL", "sh", "-c", r#"[ "$PPID" = "$0" ] && exec "$@""#]);
        command.arg(process::id().to_string()).arg(program).stdin(Stdio::null());
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"KAFKA_") || name == "CLUSTER_ID" {
                command.env_remove(name);
            }
        }
        Self(command)
    }

    #[must_use]
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    #[must_use]
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    #[must_use]
    pub fn current_dir(mut self, dir: &Path) -> Self {
        self.0.current_dir(dir);
        self
    }

    #[must_use]
    pub fn stdin(mut self, path: &Path) -> Self {
        self.0.stdin(File::open(path).expect("a file of input"));
        self
    }

    /// Takes its input from [`Process::write_line`].
    #[must_use]
    pub fn interactive(mut self) -> Self {
        self.0.stdin(Stdio::piped());
        self
    }

    /// Starts it, with its output appended to files, which may be the same one.
    pub fn spawn(mut self, stdout: &Path, stderr: &Path) -> Process {
        let open = |path| File::options().create(true).append(true).open(path).expect("a log file");
        self.0.stdout(open(stdout)).stderr(open(stderr));
        let (reply, child) = mpsc::channel();
        SPAWNER.send((self.0, reply)).expect("the spawner never ends");
        let child = child.recv().expect("the spawner answers");
        Process(child.expect("setpriv, from util-linux, is needed to start programs"))
    }
}

/// A started [`Program`]. Dropping it is `kill -9`, and waits until it is gone.
#[derive(Debug)]
pub struct Process(Child);

impl Process {
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn write_line(&mut self, line: &str) {
        let input = self.0.stdin.as_mut().expect("an interactive program");
        writeln!(input, "{line}").expect("a program that reads its input");
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().expect("the status of a child")
    }

    pub async fn wait(&mut self) -> ExitStatus {
        eventually("a process to end", async || self.status()).await
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait().await
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        // Once a child is reaped, its id may be another's.
        if self.status().is_none() {
            kill_process(Pid::from_child(&self.0), signal).expect("a signal to a child");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Whether SIGSTOP has reached every thread.
pub(crate) fn is_stopped(id: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{id}/task")).expect("the threads of a child");
    let mut states = threads.flatten().flat_map(|it| fs::read_to_string(it.path().join("status")));
    states.all(|status| status.contains("State:\tT"))
}
