//! Every connection, and the segments under way on it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Host, Obstacle};
use crate::clock::{self, TICK, ms};

const LONGEST_RETRANSMISSION: Duration = ms(500);
/// The share of stalled connections that break when their path is back.
const BREAKS_AFTER_STALL: f64 = 0.1;
const SPLIT_WRITES: f64 = 0.02;
const LATE_SEGMENTS: f64 = 0.03;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SocketId {
    connection: u64,
    is_server: bool,
}

impl SocketId {
    fn peer(self) -> Self {
        Self { is_server: !self.is_server, ..self }
    }
}

#[derive(Debug, Hash, PartialEq, Eq)]
enum Segment {
    Connect,
    Accept,
    Data(Bytes),
    Close,
    Reset,
}

struct Sent {
    at: Duration,
    due: Duration,
    segment: Segment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Connecting,
    Open,
    PeerClosed,
    Reset,
    /// No process holds it, so its machine answers with a reset.
    Gone,
}

struct Socket {
    host: Host,
    peer: Host,
    /// The listener's.
    port: u16,
    state: State,
    outgoing: VecDeque<Sent>,
    is_stalled: bool,
    received: VecDeque<Bytes>,
    waker: Option<Waker>,
}

#[derive(Default)]
struct Backlog {
    waiting: VecDeque<(SocketId, Host)>,
    waker: Option<Waker>,
}

pub struct Fabric {
    random: StdRng,
    sockets: BTreeMap<SocketId, Socket>,
    /// The sockets that have segments under way.
    sending: BTreeSet<SocketId>,
    listeners: BTreeMap<(Host, u16), Backlog>,
    obstacles: Vec<Obstacle>,
    powered_off: BTreeSet<Host>,
    connections_made: u64,
    trace: DefaultHasher,
}

impl Fabric {
    pub fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            sockets: BTreeMap::new(),
            sending: BTreeSet::new(),
            listeners: BTreeMap::new(),
            obstacles: Vec::new(),
            powered_off: BTreeSet::new(),
            connections_made: 0,
            trace: DefaultHasher::new(),
        }
    }

    /// Covers every byte delivered so far, with its time and its connection.
    pub fn digest(&self) -> u64 {
        self.trace.finish()
    }

    pub fn obstruct(&mut self, obstacle: Obstacle) {
        self.obstacles.push(obstacle);
    }

    pub fn clear(&mut self, obstacle: &Obstacle) {
        if let Some(position) = self.obstacles.iter().position(|it| it == obstacle) {
            self.obstacles.remove(position);
        }
    }

    /// The kernel closes a dead process's sockets, and refuses new connections.
    pub fn end_process(&mut self, host: Host) {
        self.listeners.retain(|(on, _), _| *on != host);
        self.sockets_of(host).into_iter().for_each(|id| self.close(id));
    }

    /// Takes back what `host` sent in this tick, for a crash that came before the tick's end.
    pub fn unsend(&mut self, host: Host) {
        for socket in self.sockets.values_mut().filter(|it| it.host == host) {
            socket.outgoing.retain(|it| it.at < clock::now() || it.segment == Segment::Close);
        }
    }

    /// Peers hear nothing, until they send something to the machine after it is back.
    pub fn power_off(&mut self, host: Host) {
        self.end_process(host);
        for socket in self.sockets.values_mut().filter(|it| it.host == host) {
            socket.outgoing.clear();
        }
        self.powered_off.insert(host);
    }

    pub fn power_on(&mut self, host: Host) {
        self.powered_off.remove(&host);
    }

    pub fn reset_connections(&mut self, host: Host) {
        self.sockets_of(host).into_iter().for_each(|id| self.break_connection(id));
    }

    /// Hands over every segment that is due and has a path.
    pub fn deliver(&mut self) {
        for id in std::mem::take(&mut self.sending) {
            while let Some(segment) = self.next_arrival(id) {
                (clock::now(), id, &segment).hash(&mut self.trace);
                self.arrive(id.peer(), segment);
            }
            if self.sockets.get(&id).is_some_and(|it| !it.outgoing.is_empty()) {
                self.sending.insert(id);
            }
        }
    }

    fn next_arrival(&mut self, id: SocketId) -> Option<Segment> {
        let (socket, now) = (self.sockets.get_mut(&id)?, clock::now());
        let first = socket.outgoing.front_mut().filter(|it| it.due <= now)?;
        let is_cut =
            |it: &Obstacle| it.delay.is_none() && it.touches(socket.host, socket.peer, socket.port);
        if self.powered_off.contains(&socket.peer) || self.obstacles.iter().any(is_cut) {
            socket.is_stalled = true;
            return None;
        }
        if !std::mem::take(&mut socket.is_stalled) {
            return socket.outgoing.pop_front().map(|sent| sent.segment);
        }
        let backoff = (now - first.at).min(LONGEST_RETRANSMISSION);
        first.due = now + self.random.random_range(Duration::ZERO..=backoff);
        if self.random.random_bool(BREAKS_AFTER_STALL) {
            self.break_connection(id);
        }
        None
    }

    fn arrive(&mut self, id: SocketId, segment: Segment) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        match (segment, socket.state) {
            (Segment::Connect, _) => {
                let Some(backlog) = self.listeners.get_mut(&(socket.host, socket.port)) else {
                    return self.send(id, Segment::Reset);
                };
                socket.state = State::Open;
                backlog.waiting.push_back((id, socket.peer));
                backlog.waker.take().into_iter().for_each(Waker::wake);
                return self.send(id, Segment::Accept);
            }
            (Segment::Data(_) | Segment::Accept, State::Gone | State::Reset) => {
                return self.send(id, Segment::Reset);
            }
            (_, State::Gone | State::Reset) => return,
            (Segment::Accept, _) => socket.state = State::Open,
            (Segment::Data(bytes), _) => socket.received.push_back(bytes),
            (Segment::Close, _) => socket.state = State::PeerClosed,
            (Segment::Reset, _) => socket.state = State::Reset,
        }
        socket.waker.take().into_iter().for_each(Waker::wake);
    }

    fn send(&mut self, id: SocketId, segment: Segment) {
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        let touching =
            self.obstacles.iter().filter(|it| it.touches(socket.host, socket.peer, socket.port));
        let mut delay: Duration = touching.filter_map(|it| it.delay).sum();
        if self.random.random_bool(LATE_SEGMENTS) {
            delay += TICK * self.random.random_range(1..6);
        }
        let at = clock::now();
        socket.outgoing.push_back(Sent { at, due: at + TICK + delay, segment });
        self.sending.insert(id);
    }

    fn break_connection(&mut self, id: SocketId) {
        // A refused connection would be proof that the process is dead, which it is not.
        if [id, id.peer()].iter().any(|id| self.state(*id) == Some(State::Connecting)) {
            return;
        }
        let Some(socket) = self.sockets.get_mut(&id) else { return };
        socket.outgoing.clear();
        self.arrive(id, Segment::Reset);
        self.send(id, Segment::Reset);
    }

    fn state(&self, id: SocketId) -> Option<State> {
        self.sockets.get(&id).map(|it| it.state)
    }

    fn sockets_of(&self, host: Host) -> Vec<SocketId> {
        self.sockets.iter().filter(|(_, it)| it.host == host).map(|(id, _)| *id).collect()
    }
}

/// What a process can ask of its kernel.
impl Fabric {
    pub(super) fn listen(&mut self, host: Host, port: u16) -> io::Result<()> {
        if self.listeners.contains_key(&(host, port)) {
            return Err(ErrorKind::AddrInUse.into());
        }
        self.listeners.insert((host, port), Backlog::default());
        Ok(())
    }

    pub(super) fn stop_listening(&mut self, host: Host, port: u16) {
        let backlog = self.listeners.remove(&(host, port)).unwrap_or_default();
        backlog.waiting.into_iter().for_each(|(id, _)| self.close(id));
    }

    pub(super) fn poll_accept(&mut self, on: (Host, u16), waker: &Waker) -> Poll<(SocketId, Host)> {
        let Some(backlog) = self.listeners.get_mut(&on) else { return Poll::Pending };
        backlog.waker = Some(waker.clone());
        backlog.waiting.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    pub(super) fn connect(&mut self, from: Host, to: Host, port: u16) -> SocketId {
        self.connections_made += 1;
        let id = SocketId { connection: self.connections_made, is_server: false };
        let socket = |host, peer, state| Socket {
            host,
            peer,
            port,
            state,
            outgoing: VecDeque::new(),
            is_stalled: false,
            received: VecDeque::new(),
            waker: None,
        };
        self.sockets.insert(id, socket(from, to, State::Connecting));
        self.sockets.insert(id.peer(), socket(to, from, State::Gone));
        self.send(id, Segment::Connect);
        id
    }

    pub(super) fn poll_connected(&mut self, id: SocketId, waker: &Waker) -> Poll<io::Result<()>> {
        let socket = self.held(id)?;
        match socket.state {
            State::Connecting => {
                socket.waker = Some(waker.clone());
                Poll::Pending
            }
            State::Reset => Poll::Ready(Err(ErrorKind::ConnectionRefused.into())),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// No bytes mean that the peer has closed.
    pub(super) fn poll_read(
        &mut self,
        id: SocketId,
        max_bytes: usize,
        waker: &Waker,
    ) -> Poll<io::Result<Bytes>> {
        let socket = self.held(id)?;
        if let Some(first) = socket.received.front_mut() {
            let bytes = first.split_to(max_bytes.min(first.len()));
            if first.is_empty() {
                socket.received.pop_front();
            }
            return Poll::Ready(Ok(bytes));
        }
        match socket.state {
            State::PeerClosed => Poll::Ready(Ok(Bytes::new())),
            State::Reset => Poll::Ready(Err(ErrorKind::ConnectionReset.into())),
            _ => {
                socket.waker = Some(waker.clone());
                Poll::Pending
            }
        }
    }

    pub(super) fn write(&mut self, id: SocketId, mut bytes: Bytes) -> io::Result<()> {
        if self.held(id)?.state == State::Reset {
            return Err(ErrorKind::BrokenPipe.into());
        }
        if bytes.len() > 1 && self.random.random_bool(SPLIT_WRITES) {
            let head = bytes.split_to(self.random.random_range(1..bytes.len()));
            self.send(id, Segment::Data(head));
        }
        if !bytes.is_empty() {
            self.send(id, Segment::Data(bytes));
        }
        Ok(())
    }

    pub(super) fn shut_down(&mut self, id: SocketId) {
        self.send(id, Segment::Close);
    }

    /// What the socket has sent still arrives, however late, as long as the peer is there.
    pub(super) fn close(&mut self, id: SocketId) {
        let Ok(socket) = self.held(id) else { return };
        (socket.state, socket.waker) = (State::Gone, None);
        socket.received.clear();
        if self.held(id.peer()).is_ok() {
            self.send(id, Segment::Close);
        } else {
            self.sockets.remove(&id);
            self.sockets.remove(&id.peer());
        }
    }

    fn held(&mut self, id: SocketId) -> io::Result<&mut Socket> {
        let socket = self.sockets.get_mut(&id).filter(|it| it.state != State::Gone);
        socket.ok_or(ErrorKind::NotConnected.into())
    }
}
