//! One incoming connection: requests start in order, and responses leave in that order.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use klamm_wire::NodeId;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, mpsc};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{debug, info};

use super::Door;
use super::memory::{Lease, SMALL_BYTES};
use super::transfer::{Transfer, overstay};
use crate::api::{self, Hangup, Reply};
use crate::broker::Broker;
use crate::env::Stream;
use crate::security::{Principal, Session};

/// Produce requests that may await their commit together.
const PIPELINE_DEPTH: usize = 32;
/// Most requests come whole in one read, and an idle connection holds no more.
const READ_AHEAD_BYTES: usize = 2048;
/// How long requests that have arrived may go on once their client has hung up.
const LAST_WORDS: Duration = Duration::from_secs(5);
/// A metadata snapshot travels in one frame.
const MAX_RAFT_FRAME_BYTES: usize = 256 << 20;
/// What the items of one request may take once they are decoded, roughly.
const MAX_DECODED_BYTES: usize = 64 << 20;

pub(crate) struct ConnectionInfo {
    pub door: Arc<Door>,
    pub peer: SocketAddr,
    pub session: Session,
    /// The broker that reaches the controller through this connection, if one does.
    pub broker: OnceLock<NodeId>,
    pub first_batch: api::FirstBatchGuard,
    pub fetch_session: api::FetchSessionSlot,
    /// Set by a handler whose client is to be hung up on once it has this answer.
    pub close_after_reply: AtomicBool,
    has_waiting_request: AtomicBool,
    request_came: Notify,
}

impl ConnectionInfo {
    /// Returns once another request waits for the one that is being handled.
    pub async fn until_next_request(&self) {
        while !self.has_waiting_request.load(Ordering::SeqCst) {
            self.request_came.notified().await;
        }
    }

    async fn take_turn(&self, order: &Arc<Mutex<()>>) -> OwnedMutexGuard<()> {
        if let Ok(turn) = order.clone().try_lock_owned() {
            return turn;
        }
        self.has_waiting_request.store(true, Ordering::SeqCst);
        self.request_came.notify_one();
        let turn = order.clone().lock_owned().await;
        self.has_waiting_request.store(false, Ordering::SeqCst);
        turn
    }
}

struct Queued {
    reply: Reply,
    /// Keeps later requests from starting before the reply is ready.
    hold: Option<OwnedMutexGuard<()>>,
    lease: Lease,
}

pub(super) async fn serve(broker: Arc<Broker>, door: Arc<Door>, peer: SocketAddr, stream: Stream) {
    let login_deadline = Instant::now() + broker.config.limits.connection_max_stall;
    let report = |ended| report(&broker, peer, ended);
    let secured = match &door.tls {
        // Boxed, or every connection would keep the room that a handshake takes.
        Some(tls) => Box::pin(timeout_at(login_deadline, tls.accept(stream))).await,
        None => Ok(Ok((stream, Principal::anonymous()))),
    };
    let (stream, principal) = match secured.unwrap_or(Err(Hangup::SlowLogin)) {
        Ok(secured) => secured,
        Err(reason) => return report(Err(reason)),
    };
    let info = Arc::new(ConnectionInfo {
        session: Session::new(door.sasl.is_none().then_some(principal)),
        door,
        peer,
        broker: OnceLock::new(),
        first_batch: Default::default(),
        fetch_session: Default::default(),
        close_after_reply: AtomicBool::new(false),
        has_waiting_request: AtomicBool::new(false),
        request_came: Notify::new(),
    });
    let (reader, writer) = tokio::io::split(stream);
    let (queue, queued) = mpsc::channel(PIPELINE_DEPTH);
    let reading = async {
        let reader = Reader {
            broker: &broker,
            info: &info,
            stream: BufReader::with_capacity(READ_AHEAD_BYTES, reader),
            order: Arc::default(),
            queue,
        };
        report(reader.run(login_deadline).await);
        if let Some(&node) = info.broker.get() {
            broker.active_controller.connection_closed(node);
        }
        sleep(LAST_WORDS).await;
    };
    let max_idle = broker.config.limits.connection_max_idle;
    tokio::select! {
        biased;
        () = reading => {}
        ended = write_responses(&info, writer, queued, max_idle) => report(ended),
    }
}

fn report(broker: &Broker, peer: SocketAddr, ended: Result<(), Hangup>) {
    match ended {
        Ok(()) => {}
        Err(reason) if !reason.is_routine() && broker.complaints.has_room() => {
            info!("closing the connection from {peer}: {reason}");
        }
        Err(reason) => debug!("closing the connection from {peer}: {reason}"),
    }
}

struct Reader<'a, R> {
    broker: &'a Arc<Broker>,
    info: &'a Arc<ConnectionInfo>,
    stream: BufReader<R>,
    order: Arc<Mutex<()>>,
    queue: mpsc::Sender<Queued>,
}

impl<R: AsyncRead + Unpin> Reader<'_, R> {
    async fn run(mut self, login_deadline: Instant) -> Result<(), Hangup> {
        let logged_in = timeout_at(login_deadline, Box::pin(self.log_in())).await;
        if logged_in.map_err(|_| Hangup::SlowLogin)?? {
            let limit = match self.info.door.listener.is_controller {
                true => (MAX_RAFT_FRAME_BYTES, "that of a controller listener"),
                false => (self.broker.config.limits.request_max_bytes, "socket.request.max.bytes"),
            };
            while self.next_request(limit).await?.is_some() {}
        }
        Ok(())
    }

    /// False if the client has gone.
    async fn log_in(&mut self) -> Result<bool, Hangup> {
        let mut allowance = self.broker.config.security.max_login_bytes;
        while !self.info.session.has_logged_in() {
            // Larger frames would let strangers fill the pool.
            let limit = (allowance, "what is left of sasl.server.max.receive.size")
                .min((SMALL_BYTES, "the limit before a login"));
            let Some(size) = self.next_request(limit).await? else { return Ok(false) };
            allowance -= size;
            drop(self.order.lock().await);
        }
        Ok(true)
    }

    /// Reads one and starts it. Returns its size, or `None` at the end of the connection.
    async fn next_request(
        &mut self,
        limit: (usize, &'static str),
    ) -> Result<Option<usize>, Hangup> {
        let memory = &self.info.door.memory;
        let mut lease = memory.lease();
        let Some(frame) = self.read_frame(limit, &mut lease).await? else { return Ok(None) };
        let size = frame.len();
        let start = async {
            let hold = self.info.take_turn(&self.order).await;
            let Ok(slot) = self.queue.reserve().await else { return Ok(None) };
            Ok(Some((api::start(self.broker, self.info, frame).await?, hold, slot)))
        };
        // While this waits, nothing notices if the client has gone.
        let started = tokio::select! {
            biased;
            started = unless_idle(self.broker.config.limits.connection_max_idle, start) => started?,
            reason = overstay(memory, lease.bytes()) => Err(reason),
        };
        let Some((started, hold, slot)) = started? else { return Ok(None) };
        if started.is_pipelined {
            lease = memory.lease();
        }
        let guess = if size > SMALL_BYTES { (size * 7).min(MAX_DECODED_BYTES) } else { 0 };
        lease.add(started.kept_bytes.unwrap_or(guess));
        slot.send(Queued {
            reply: started.reply,
            hold: (!started.is_pipelined).then_some(hold),
            lease,
        });
        Ok(Some(size))
    }

    async fn read_frame(
        &mut self,
        (max_bytes, setting): (usize, &'static str),
        lease: &mut Lease,
    ) -> Result<Option<Bytes>, Hangup> {
        let max_stall = self.broker.config.limits.connection_max_stall;
        if self.stream.fill_buf().await.map_err(Hangup::Io)?.is_empty() {
            return Ok(None);
        }
        let announced = timeout(max_stall, self.stream.read_i32()).await;
        let announced = announced.map_err(|_| Hangup::Stalled)?.map_err(Hangup::Io)?;
        let size = usize::try_from(announced).ok().filter(|size| *size <= max_bytes);
        let size = size.ok_or(Hangup::TooLarge { announced, max_bytes, setting })?;
        let transfer = Transfer::begin(&self.info.door.memory, Some(max_stall));
        transfer.read(&mut self.stream, size, lease).await.map(Some)
    }
}

async fn write_responses(
    info: &ConnectionInfo,
    mut writer: impl AsyncWrite + Unpin,
    mut queued: mpsc::Receiver<Queued>,
    max_idle: Option<Duration>,
) -> Result<(), Hangup> {
    let memory = &info.door.memory;
    while let Some(Queued { reply, hold, lease }) = unless_idle(max_idle, queued.recv()).await? {
        let frame = tokio::select! {
            biased;
            frame = reply => frame?,
            reason = overstay(memory, lease.bytes()) => return Err(reason),
        };
        drop((hold, lease));
        if let Some(frame) = frame {
            let mut lease = memory.lease();
            lease.add(frame.remaining());
            Transfer::begin(memory, max_idle).write(&mut writer, frame, &lease).await?;
        }
        if info.close_after_reply.load(Ordering::Relaxed) {
            return Err(Hangup::Dismissed);
        }
    }
    Ok(())
}

async fn unless_idle<T>(
    limit: Option<Duration>,
    step: impl Future<Output = T>,
) -> Result<T, Hangup> {
    match limit {
        Some(limit) => timeout(limit, step).await.map_err(|_| Hangup::Idle),
        None => Ok(step.await),
    }
}
