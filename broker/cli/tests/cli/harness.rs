//! Runs `klamm`, and keeps one local cluster for all the tests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use klamm_client::{Admin, ClientConfig, Connection};
use klamm_wire::Request;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio::net::TcpStream;

const KLAMM: &str = env!("CARGO_BIN_EXE_klamm");
const PATIENCE: Duration = Duration::from_secs(120);
pub const READY: &str = "Klamm is ready";

struct SharedCluster {
    bootstrap: String,
    _keeper: Child,
}

/// A static is never dropped, so a shell stops the cluster when this process's pipe to it closes.
static CLUSTER: LazyLock<SharedCluster> = LazyLock::new(|| {
    let port = free_ports();
    let script = r#""$0" dev --port "$1" & exec >&-; read -r _; kill $!; wait"#;
    let mut command = Command::new("sh");
    command
        .args(["-c", script, KLAMM, &port.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut keeper = command.spawn().expect("sh runs");
    Lines::of(keeper.stdout.take().expect("it is piped")).until(READY);
    SharedCluster { bootstrap: format!("127.0.0.1:{port}"), _keeper: keeper }
});

/// A port for `klamm dev`, with the others that up to three brokers need. They lie below the
/// ephemeral range, so that no outgoing connection takes one first.
pub fn free_ports() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let block = u16::try_from(std::process::id() % 50).expect("it is small");
    loop {
        let slot = TAKEN.fetch_add(1, Ordering::Relaxed);
        assert!(slot < 33, "no free ports");
        let first = 10_000 + block * 200 + slot * 3;
        let mut ports = (first..first + 3).flat_map(|port| [port, port + 100]);
        if ports.all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok()) {
            return first;
        }
    }
}

/// A command that inherits no variables. `line` is split at spaces.
pub fn klamm_alone(line: &str) -> Command {
    let mut command = Command::new(KLAMM);
    command.env_clear().args(line.split_whitespace());
    command
}

pub fn klamm_at(bootstrap: &str, line: &str) -> Command {
    let mut command = klamm_alone(line);
    command.env("KAFKA_BOOTSTRAP_SERVERS", bootstrap).args(["--retry-timeout", "2m"]);
    command
}

/// A command against the shared cluster.
pub fn klamm(line: &str) -> Command {
    klamm_at(&CLUSTER.bootstrap, line)
}

pub fn bootstrap() -> &'static str {
    &CLUSTER.bootstrap
}

/// Asks the shared cluster something that no command shows.
pub fn ask<T>(question: impl AsyncFnOnce(Admin) -> klamm_client::Result<T>) -> T {
    let config =
        ClientConfig::new(bootstrap()).expect("the address is valid").with_deadline(PATIENCE);
    block_on(question(Admin::new(config))).expect("the cluster answers")
}

/// Each broker's answer to a request that the client never makes.
pub fn call_every_broker<R: Request>(request: &R) -> Vec<R::Response> {
    let call = async |address: String| {
        let stream = TcpStream::connect(address).await.expect("it listens");
        let mut connection = Connection::handshake(stream, "test").await.expect("it is a broker");
        connection.call(request).await.expect("it answers")
    };
    let brokers = ask(async |admin| admin.describe_cluster().await).brokers;
    brokers.iter().map(|broker| block_on(call(broker.address.to_string()))).collect()
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime starts").block_on(work)
}

/// What `command` prints as JSON, once that passes `condition`.
#[track_caller]
pub fn json_when(mut command: Command, mut condition: impl FnMut(&Value) -> bool) -> Value {
    let start = Instant::now();
    command.args(["--output", "json"]);
    loop {
        let json = command.run().json();
        if condition(&json) {
            return json;
        }
        assert!(start.elapsed() < PATIENCE, "it never got further than {json:#}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn numbers(range: std::ops::Range<u32>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.success()).expect("the output is JSON")
    }

    #[track_caller]
    pub fn fails_saying(self, words: &str) {
        assert!(matches!(self.code, Some(1 | 2)) && self.stderr.contains(words), "{self:?}");
    }
}

pub trait Run {
    fn start(&mut self) -> Running;

    fn run(&mut self) -> Finished {
        self.start().finish()
    }

    fn run_with(&mut self, input: impl AsRef<[u8]>) -> Finished {
        let mut running = self.start();
        running.write(input);
        running.finish()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn().expect("klamm starts");
        let stderr = Some(drain(child.stderr.take()));
        Running { child, stderr }
    }
}

/// Killed if the test ends first. Nothing reads its output until the test does.
pub struct Running {
    child: Child,
    stderr: Option<thread::JoinHandle<Vec<u8>>>,
}

impl Running {
    /// A command that has already failed takes no input, and its exit code says so.
    pub fn write(&mut self, input: impl AsRef<[u8]>) {
        drop(self.child.stdin.as_mut().expect("it is piped").write_all(input.as_ref()));
    }

    pub fn stdout(&mut self) -> ChildStdout {
        self.child.stdout.take().expect("it is piped")
    }

    pub fn lines(&mut self) -> Lines {
        Lines::of(self.stdout())
    }

    pub fn kill(&self) {
        kill_process(Pid::from_child(&self.child), Signal::KILL).expect("it is our child");
    }

    pub fn terminate(self) -> Finished {
        kill_process(Pid::from_child(&self.child), Signal::TERM).expect("it is our child");
        self.wait()
    }

    /// Ends its input, and waits.
    pub fn finish(mut self) -> Finished {
        self.child.stdin = None;
        self.wait()
    }

    pub fn wait(mut self) -> Finished {
        let stdout = drain(self.child.stdout.take());
        let mut status = None;
        eventually("klamm exits", || {
            status = self.child.try_wait().expect("it is our child");
            status.is_some()
        });
        let stderr = self.stderr.take().and_then(|reader| reader.join().ok()).unwrap_or_default();
        Finished {
            code: status.and_then(|status| status.code()),
            stdout: stdout.join().unwrap_or_default(),
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
        if let Some(Ok(stderr)) = self.stderr.take().map(thread::JoinHandle::join) {
            eprintln!("{}", String::from_utf8_lossy(&stderr));
        }
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<Vec<u8>> {
    thread::spawn(|| {
        let mut bytes = Vec::new();
        drop(pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)));
        bytes
    })
}

/// A process's output as it comes.
pub struct Lines(mpsc::Receiver<String>);

impl Lines {
    fn of(stdout: ChildStdout) -> Self {
        let (sender, receiver) = mpsc::channel();
        let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
        thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self(receiver)
    }

    pub fn until(&mut self, words: &str) {
        assert!(self.any(|line| line.contains(words)), "the output ended without {words:?}");
    }
}

impl Iterator for Lines {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        self.0.recv_timeout(PATIENCE).ok()
    }
}
