//! One incoming connection: requests start in order, and responses leave in that order.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use klamm_client::{FrameError, read_frame};
use klamm_wire::NodeId;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};
use tokio::time::{sleep, timeout};
use tracing::{debug, info};

use crate::api::{self, Hangup, Reply};
use crate::broker::Broker;
use crate::config::Listener;
use crate::env::Stream;

/// Produce requests that may await their commit together.
const PIPELINE_DEPTH: usize = 32;
/// How long requests that have arrived may go on once their client has hung up.
const LAST_WORDS: Duration = Duration::from_secs(5);
/// A metadata snapshot travels in one frame.
const MAX_RAFT_FRAME_BYTES: usize = 256 << 20;

pub(crate) struct ConnectionInfo {
    pub listener: Listener,
    /// Whether other nodes send Raft and controller requests to this listener.
    pub takes_raft: bool,
    pub peer: SocketAddr,
    /// The broker that reaches the controller through this connection, if one does.
    pub broker: OnceLock<NodeId>,
    pub first_batch: api::FirstBatchGuard,
    pub fetch_session: api::FetchSessionSlot,
    /// Set by a handler whose client should look for another broker once it has this answer.
    pub close_after_reply: AtomicBool,
}

impl ConnectionInfo {
    pub fn new(listener: Listener, takes_raft: bool, peer: SocketAddr) -> Self {
        Self {
            listener,
            takes_raft,
            peer,
            broker: OnceLock::new(),
            first_batch: Default::default(),
            fetch_session: Default::default(),
            close_after_reply: AtomicBool::new(false),
        }
    }
}

/// A reply, and the hold that keeps later requests from starting before it is ready.
type Queued = (Reply, Option<OwnedMutexGuard<()>>);

pub(super) async fn serve(broker: Arc<Broker>, info: Arc<ConnectionInfo>, stream: Stream) {
    let (reader, writer) = tokio::io::split(stream);
    let (queue, queued) = mpsc::channel(PIPELINE_DEPTH);
    let reading = async {
        report(&info, read_requests(&broker, &info, reader, queue).await);
        if let Some(&node) = info.broker.get() {
            broker.active_controller.connection_closed(node);
        }
        sleep(LAST_WORDS).await;
    };
    let max_idle = broker.config.limits.connection_max_idle;
    tokio::select! {
        biased;
        () = reading => {}
        ended = write_responses(&info, writer, queued, max_idle) => report(&info, ended),
    }
}

fn report(info: &ConnectionInfo, ended: Result<(), Hangup>) {
    match ended {
        Ok(()) => {}
        Err(reason) if reason.is_routine() => {
            debug!("closing the connection from {}: {reason}", info.peer)
        }
        Err(reason) => info!("closing the connection from {}: {reason}", info.peer),
    }
}

async fn read_requests(
    broker: &Arc<Broker>,
    info: &Arc<ConnectionInfo>,
    reader: impl AsyncRead + Unpin,
    queue: mpsc::Sender<Queued>,
) -> Result<(), Hangup> {
    let configured = broker.config.limits.request_max_bytes;
    let max_bytes = if info.listener.is_controller { MAX_RAFT_FRAME_BYTES } else { configured };
    let (mut reader, order) = (BufReader::new(reader), Arc::new(Mutex::new(())));
    loop {
        let frame = match read_frame(&mut reader, max_bytes).await {
            Ok(Some(frame)) => frame,
            Ok(None) => return Ok(()),
            Err(FrameError::Io(error)) => return Err(Hangup::Io(error)),
            Err(error) => return Err(Hangup::Frame(error)),
        };
        let hold = order.clone().lock_owned().await;
        let Ok(slot) = queue.reserve().await else { return Ok(()) };
        let started = api::start(broker, info, frame).await?;
        slot.send((started.reply, (!started.is_pipelined).then_some(hold)));
    }
}

async fn write_responses(
    info: &ConnectionInfo,
    mut writer: impl AsyncWrite + Unpin,
    mut queued: mpsc::Receiver<Queued>,
    max_idle: Option<Duration>,
) -> Result<(), Hangup> {
    while let Some((reply, hold)) = unless_idle(max_idle, queued.recv()).await? {
        let frame = reply.await?;
        drop(hold);
        if let Some(mut frame) = frame {
            unless_idle(max_idle, writer.write_all_buf(&mut frame)).await?.map_err(Hangup::Io)?;
        }
        if info.close_after_reply.load(Ordering::Relaxed) {
            return Err(Hangup::CutOff);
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
