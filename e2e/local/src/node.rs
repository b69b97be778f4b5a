//! One broker process, and the faults that it can be given.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use klamm_client::{Admin, Connection};
use klamm_wire::NodeId;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::net::TcpStream;

use crate::cluster::admin_of;
use crate::ports::Port;
use crate::process::is_stopped;
use crate::{Process, Program, eventually, http, in_time, klamm_binary};

const RACKS: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
const LOG_LINES_SHOWN: usize = 60;

/// A node's `process.roles`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It may be picked as a voter.
    BrokerAndController,
    Broker,
}

/// A broker, running or not. Its ports stay the same over restarts.
#[derive(Debug)]
pub struct Node {
    id: NodeId,
    dir: PathBuf,
    client_port: Port,
    controller_port: Option<Port>,
    metrics_port: Port,
    /// By the names of their listeners.
    further_ports: Mutex<BTreeMap<String, Port>>,
    settings: Mutex<BTreeMap<String, String>>,
    process: Mutex<Option<Process>>,
}

impl Node {
    pub(crate) fn new(id: NodeId, role: Role, cluster_dir: &Path) -> Self {
        let node = Self {
            id,
            dir: cluster_dir.join(format!("node-{id}")),
            client_port: Port::reserve(),
            controller_port: (role == Role::BrokerAndController).then(Port::reserve),
            metrics_port: Port::reserve(),
            further_ports: Mutex::default(),
            settings: Mutex::default(),
            process: Mutex::default(),
        };
        fs::create_dir(&node.dir).expect("a directory for a node");
        let client = format!("PLAINTEXT://{}", node.address());
        let (roles, listeners) = match node.controller_address() {
            Some(address) => ("broker,controller", format!("{client},CONTROLLER://{address}")),
            None => ("broker", client.clone()),
        };
        node.set("process.roles", roles);
        node.set("node.id", id);
        node.set("broker.rack", node.rack());
        node.set("listeners", listeners);
        node.set("advertised.listeners", client);
        node.set("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT");
        node.set("controller.listener.names", "CONTROLLER");
        node.set("inter.broker.listener.name", "PLAINTEXT");
        node.set("metrics.listener", node.metrics_port.address);
        node.set("log.dirs", "data");
        node
    }

    pub fn id(&self) -> NodeId {
        self.id
    }

    /// Nodes 1, 2 and 3 are in `zone-a`, `zone-b` and `zone-c`; node 4 is in `zone-a` again.
    pub fn rack(&self) -> &'static str {
        RACKS[(self.id.0 - 1).rem_euclid(3).unsigned_abs() as usize]
    }

    /// The listener for clients and followers.
    pub fn address(&self) -> SocketAddr {
        self.client_port.address
    }

    pub fn controller_address(&self) -> Option<SocketAddr> {
        self.controller_port.as_ref().map(|port| port.address)
    }

    /// Its working directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.join("data")
    }

    /// Sets a line of its `server.properties`, from the next start on.
    pub fn set(&self, name: &str, value: impl ToString) {
        self.settings.lock().insert(name.to_owned(), value.to_string());
    }

    /// Adds a listener, from the next start on.
    pub fn add_listener(&self, name: &str, protocol: &str) {
        let port = Port::reserve();
        let endpoint = format!("{name}://{}", port.address);
        self.further_ports.lock().insert(name.to_owned(), port);
        for (setting, item) in [
            ("listeners", &endpoint),
            ("advertised.listeners", &endpoint),
            ("listener.security.protocol.map", &format!("{name}:{protocol}")),
        ] {
            self.settings.lock().entry(setting.to_owned()).or_default().extend([",", item]);
        }
    }

    /// The address of one that was [added](Self::add_listener).
    pub fn listener(&self, name: &str) -> SocketAddr {
        self.further_ports.lock()[name].address
    }

    pub fn process_id(&self) -> u32 {
        self.process.lock().as_ref().expect("a started node").id()
    }

    /// A line of `/proc/PID/status` that counts KiB, such as `VmRSS` or `VmHWM`, in bytes.
    pub fn memory_bytes(&self, name: &str) -> u64 {
        let id = self.process_id();
        let status = fs::read_to_string(format!("/proc/{id}/status")).expect("a node's status");
        let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        let kib = line.and_then(|it| it.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        kib.unwrap_or_else(|| panic!("no {name} in:\n{status}")) << 10
    }

    /// Removes a line of its `server.properties`, from the next start on.
    pub fn unset(&self, name: &str) {
        self.settings.lock().remove(name);
    }

    /// Starts the process, and does not wait for it: see [`ready`](Self::ready).
    pub fn start(&self) {
        self.launch(Program::new(klamm_binary()));
    }

    /// Starts it through `wrapper`, which must `exec` the command that follows its arguments.
    pub fn start_under(&self, wrapper: Program) {
        self.launch(wrapper.arg(klamm_binary()));
    }

    /// Starts any program as this node, in its [directory](Self::dir).
    pub fn start_program(&self, program: Program) {
        assert!(self.process.lock().is_none(), "node {} is started already", self.id);
        self.note("start");
        let program = program.current_dir(&self.dir);
        *self.process.lock() = Some(program.spawn(&self.log_path(), &self.log_path()));
    }

    /// Writes `server.properties` into its [directory](Self::dir).
    pub fn write_settings(&self) {
        let file: String =
            self.settings.lock().iter().map(|(name, value)| format!("{name}={value}\n")).collect();
        fs::write(self.dir.join("server.properties"), file).expect("a node's settings");
    }

    fn launch(&self, klamm: Program) {
        self.write_settings();
        self.start_program(klamm.args(["broker", "--config", "server.properties"]));
    }

    /// Waits until `/readyz` succeeds.
    pub async fn ready(&self) {
        eventually(&format!("node {} to be ready", self.id), async || {
            self.assert_no_crash();
            self.is_ready().await
        })
        .await;
    }

    pub async fn is_ready(&self) -> bool {
        matches!(self.get("/readyz").await, Ok((200, _)))
    }

    /// `kill -9`. The process is gone on return.
    pub fn kill(&self) {
        self.assert_no_crash();
        drop(self.take_process());
        self.note("SIGKILL");
    }

    /// Sends SIGTERM, and requires an exit with code 0.
    pub async fn stop(&self) {
        self.assert_no_crash();
        self.note("SIGTERM");
        let status = self.take_process().terminate().await;
        assert!(status.success(), "node {} answered SIGTERM with {status}", self.id);
    }

    /// Waits for a node that should end by itself. Any other such end fails the test.
    pub async fn exited(&self) -> ExitStatus {
        self.take_process().wait().await
    }

    /// SIGSTOP. No thread runs any more on return.
    pub async fn pause(&self) {
        self.note("SIGSTOP");
        let id = self.signal(Signal::STOP);
        eventually(&format!("node {} to pause", self.id), async || is_stopped(id)).await;
    }

    /// SIGCONT.
    pub fn resume(&self) {
        self.note("SIGCONT");
        self.signal(Signal::CONT);
    }

    /// Leaves a node that is down with an empty disk.
    pub fn wipe(&self) {
        assert!(self.process.lock().is_none(), "node {} is wiped while it runs", self.id);
        self.note("wipe");
        fs::remove_dir_all(self.data_dir()).expect("removing a data directory");
    }

    /// Whether it was started, and not killed or stopped since. It may be paused.
    pub fn is_started(&self) -> bool {
        self.process.lock().is_some()
    }

    /// The status and the body of a page on the metrics listener.
    pub async fn get(&self, path: &str) -> io::Result<(u16, String)> {
        in_time(path, http::get(self.metrics_port.address, path)).await
    }

    /// A gauge by its full name, such as `klamm_active_controller`. `None` if the node is down.
    pub async fn gauge(&self, name: &str) -> Option<i64> {
        let (_, page) = self.get("/metrics").await.ok()?;
        let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        let value = value.and_then(|value| value.parse().ok());
        Some(value.unwrap_or_else(|| panic!("no gauge {name} in:\n{page}")))
    }

    /// An admin client that bootstraps from this node.
    pub fn admin(&self) -> Admin {
        admin_of(&self.address().to_string())
    }

    /// A connection to the client listener, after the handshake.
    pub async fn connect(&self) -> Connection {
        let handshake = Connection::handshake(self.socket().await, "klamm-tests");
        let connection = in_time("a handshake", handshake).await;
        connection.unwrap_or_else(|error| panic!("no handshake with node {}: {error}", self.id))
    }

    /// A connection to the client listener on which nothing has been sent.
    pub async fn socket(&self) -> TcpStream {
        let socket = TcpStream::connect(self.address()).await;
        let socket = socket.unwrap_or_else(|error| panic!("node {}: {error}", self.id));
        socket.set_nodelay(true).expect("TCP_NODELAY");
        socket
    }

    /// All that it has printed, over all its starts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    pub(crate) fn show_log(&self) {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        eprintln!("\n==> {} <==\n{tail}", self.log_path().display());
    }

    /// How the process ended, if it did so unasked.
    pub(crate) fn crash(&self) -> Option<String> {
        let status = self.process.lock().as_mut()?.status()?;
        Some(format!("node {} ended by itself, with {status}", self.id))
    }

    fn assert_no_crash(&self) {
        if let Some(crash) = self.crash() {
            panic!("{crash}");
        }
    }

    fn take_process(&self) -> Process {
        self.process.lock().take().unwrap_or_else(|| panic!("node {} is not started", self.id))
    }

    fn signal(&self, signal: Signal) -> u32 {
        self.assert_no_crash();
        let mut process = self.process.lock();
        let process = process.as_mut().unwrap_or_else(|| panic!("node {} is not started", self.id));
        process.signal(signal);
        process.id()
    }

    fn log_path(&self) -> PathBuf {
        self.dir.join("broker.log")
    }

    /// Puts what the test did among the broker's own lines.
    fn note(&self, action: &str) {
        let log = fs::File::options().create(true).append(true).open(self.log_path());
        let line = format!("---- {action} ----\n");
        log.and_then(|mut log| log.write_all(line.as_bytes())).expect("a node's log");
    }
}
