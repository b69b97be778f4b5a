//! Moves frames over a connection, and gives up on a client that holds memory and does not keep up.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use klamm_wire::Frame;
use klamm_wire::frame::SIZE_PREFIX;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use super::memory::{LARGE_BYTES, Lease, Memory, SMALL_BYTES};
use crate::api::Hangup;

/// A client counts as stalled for as long as it is behind this pace.
const BYTES_PER_SECOND: f64 = 65536.0;
/// While memory is short, a client may stall for so long,
const BRIEF_STALL: Duration = Duration::from_secs(1);
/// and hold more than a small amount for so long, whatever it does.
const LONGEST_HOLD: Duration = Duration::from_secs(5);
/// A frame of ordinary size may wait for so much longer, so that the large ones give way first.
const ORDINARY_GRACE: Duration = Duration::from_secs(20);
const LOOK_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Transfer<'a> {
    memory: &'a Memory,
    max_stall: Option<Duration>,
    is_response: bool,
    began_at: Instant,
    /// Moves on with each byte, but never past the present: speed earns no right to stall later.
    kept_pace_until: Instant,
}

impl<'a> Transfer<'a> {
    pub fn begin(memory: &'a Memory, max_stall: Option<Duration>) -> Self {
        let now = Instant::now();
        Self { memory, max_stall, is_response: false, began_at: now, kept_pace_until: now }
    }

    /// Reads the rest of a frame into memory that grows as the bytes arrive, unless there is plenty.
    pub async fn read(
        mut self,
        reader: &mut (impl AsyncBufRead + Unpin),
        size: usize,
        lease: &mut Lease,
    ) -> Result<Bytes, Hangup> {
        let mut frame = Vec::with_capacity(if lease.try_advance(size) { size } else { 0 });
        while frame.len() < size {
            let missing = size - frame.len();
            if frame.len() == frame.capacity() {
                // Quadrupling keeps the copying of a large frame to a third of its size.
                let more = (frame.len() * 3).max(SMALL_BYTES).min(missing);
                if !lease.try_grow(more) {
                    // Only a client that has more to send gets in line for memory.
                    let next_byte = async { reader.fill_buf().await.map(|it| it.len().min(1)) };
                    self.step(lease, next_byte).await?;
                    let held = lease.bytes();
                    let gives_up = async {
                        if size <= LARGE_BYTES {
                            sleep(ORDINARY_GRACE).await;
                        }
                        overstay(self.memory, held).await
                    };
                    tokio::select! {
                        biased;
                        () = lease.grow(more) => {}
                        reason = gives_up => return Err(reason),
                    }
                    // The wait was not the client's doing.
                    self = Self::begin(self.memory, self.max_stall);
                }
                frame.reserve_exact(more);
            }
            self.step(lease, reader.read_buf(&mut (&mut frame).limit(missing))).await?;
        }
        Ok(frame.into())
    }

    pub async fn write(
        mut self,
        writer: &mut (impl AsyncWrite + Unpin),
        mut frame: Frame,
        lease: &Lease,
    ) -> Result<(), Hangup> {
        self.is_response = true;
        while frame.has_remaining() {
            self.step(lease, writer.write_buf(&mut frame)).await?;
        }
        self.step(lease, async { writer.flush().await.map(|()| SIZE_PREFIX) }).await
    }

    async fn step(
        &mut self,
        lease: &Lease,
        io: impl Future<Output = std::io::Result<usize>>,
    ) -> Result<(), Hangup> {
        let moved = tokio::select! {
            biased;
            moved = io => moved.map_err(Hangup::Io)?,
            reason = self.stalled(lease) => return Err(reason),
        };
        if moved == 0 {
            return Err(Hangup::Truncated);
        }
        let (earned, now) =
            (Duration::from_secs_f64(moved as f64 / BYTES_PER_SECOND), Instant::now());
        self.kept_pace_until = now.min(self.kept_pace_until + earned);
        // A client that trickles is never silent for long enough to be looked at otherwise.
        self.verdict(lease, now).map_or(Ok(()), Err)
    }

    async fn stalled(&self, lease: &Lease) -> Hangup {
        loop {
            sleep(LOOK_EVERY).await;
            if self.is_response && lease.bytes() > SMALL_BYTES && self.memory.is_overrun() {
                return Hangup::HoldsMemory;
            }
            if let Some(reason) = self.verdict(lease, Instant::now()) {
                return reason;
            }
        }
    }

    fn verdict(&self, lease: &Lease, now: Instant) -> Option<Hangup> {
        let behind = now - self.kept_pace_until;
        let has_overstayed = lease.bytes() > SMALL_BYTES && now - self.began_at >= LONGEST_HOLD;
        if self.max_stall.is_some_and(|limit| behind >= limit) {
            Some(if self.is_response { Hangup::Idle } else { Hangup::Stalled })
        } else {
            let is_in_the_way = (behind >= BRIEF_STALL && self.memory.is_short())
                || (has_overstayed && self.memory.is_reclaiming());
            is_in_the_way.then_some(Hangup::HoldsMemory)
        }
    }
}

/// Returns if a request that is waiting for something has to give its memory back.
pub(super) async fn overstay(memory: &Memory, held: usize) -> Hangup {
    if held <= SMALL_BYTES {
        return std::future::pending().await;
    }
    sleep(LONGEST_HOLD).await;
    while !memory.is_reclaiming() {
        sleep(BRIEF_STALL).await;
    }
    Hangup::HoldsMemory
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::io::{BufReader, duplex};

    use super::*;

    const MIB: usize = 1 << 20;
    const MAX_STALL: Duration = Duration::from_secs(30);

    /// Why and when the read of a 100 MiB frame ends, if a chunk of it comes every 50 ms.
    async fn trickle(memory: Arc<Memory>, first: usize, chunk: usize) -> Option<(Hangup, u64)> {
        let ((near, mut far), start) = (duplex(MIB), Instant::now());
        let mut near = BufReader::new(near);
        let send = async {
            far.write_all(&vec![0; first]).await.unwrap();
            loop {
                sleep(LOOK_EVERY / 2).await;
                far.write_all(&vec![0; chunk]).await.unwrap();
            }
        };
        let mut lease = memory.lease();
        tokio::select! {
            outcome = Transfer::begin(&memory, Some(MAX_STALL)).read(&mut near, 100 * MIB, &mut lease) => {
                outcome.err().map(|reason| (reason, start.elapsed().as_secs()))
            }
            () = send => unreachable!(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_half_sent_request_ends_the_sooner_the_more_its_memory_is_needed() {
        let (ample, tight) = (|| Memory::new(64 * MIB), || Memory::new(MIB));
        assert!(matches!(trickle(ample(), 0, 0).await, Some((Hangup::Stalled, 30))));
        assert!(matches!(trickle(ample(), MIB, 1).await, Some((Hangup::Stalled, 30))));
        assert!(matches!(trickle(tight(), MIB, 1).await, Some((Hangup::HoldsMemory, 1))));
        assert!(matches!(trickle(tight(), MIB, 10_000).await, Some((Hangup::HoldsMemory, 5))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_snapshot_that_keeps_coming_may_be_larger_than_the_pool() {
        assert!(trickle(Memory::for_raft(MIB), MIB, MIB / 2).await.is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_frame_that_waits_for_more_memory_does_not_keep_what_it_has_for_good() {
        let memory = Memory::new(3 * MIB);
        // It has the overdraft, and leaves room for 512 KiB of a frame but not for the next step.
        let mut other = memory.lease();
        other.grow(5 * MIB / 2).await;
        let eager = trickle(memory.clone(), MIB, 1).await;
        assert!(matches!(eager, Some((Hangup::HoldsMemory, 5))), "{eager:?}");
        let silent = trickle(memory.clone(), MIB / 2, 0).await;
        assert!(matches!(silent, Some((Hangup::Stalled, 30))), "{silent:?}");

        let (ordinary, mut lease, start) = (vec![0; MIB], memory.lease(), Instant::now());
        let read = Transfer::begin(&memory, None).read(&mut &ordinary[..], MIB, &mut lease).await;
        assert!(matches!((read, start.elapsed().as_secs()), (Err(Hangup::HoldsMemory), 25)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_frame_takes_memory_for_what_has_come_and_not_for_what_was_announced() {
        let (memory, (near, _far)) = (Memory::new(64 * MIB), duplex(MIB));
        let (mut near, mut lease) = (BufReader::new(near), memory.lease());
        let read = Transfer::begin(&memory, Some(MAX_STALL)).read(&mut near, 100 * MIB, &mut lease);
        assert!(read.await.is_err());
        assert_eq!(memory.used(), SMALL_BYTES);
    }
}
