//! One partition on disk, and the seam through which the whole broker reaches the disk.
//!
//! A [`Log`] has no clock, thread or lock of its own. Its owner passes the time in and keeps it
//! under a lock. What can block for long is planned under that lock and done outside it:
//!
//! ```
//! use std::sync::Arc;
//!
//! use klamm_log::disk::OsDisk;
//! use klamm_log::{Log, LogConfig};
//! use klamm_wire::LeaderEpoch;
//! use klamm_wire::batch::{BatchBuilder, Compression};
//!
//! # let dir = tempfile::tempdir()?;
//! let now_ms = 1_000;
//! let mut log = Log::open(Arc::new(OsDisk), dir.path(), LogConfig::default(), now_ms)?;
//!
//! let mut builder = BatchBuilder::new(Compression::None);
//! builder.push(now_ms, None, Some(b"value"), &[]);
//! let batch = builder.leader_epoch(LeaderEpoch(0)).build()?;
//! let appended = log.append_as_leader(&batch, LeaderEpoch(0), now_ms)?;
//! let high_watermark = appended.last_offset + 1;
//!
//! let plan = log.plan_read(0, high_watermark, 1 << 20, true)?;
//! assert_eq!(plan.read()?, batch); // outside the lock
//!
//! if let Some(job) = log.begin_sync(high_watermark) {
//!     let outcome = job.run(); // outside the lock
//!     log.finish_sync(outcome)?;
//! }
//! assert_eq!(log.synced_offset(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `docs/storage.md` describes the files and their recovery.

mod aborts;
mod buffer;
mod checkpoint;
mod cleanliness;
mod config;
pub mod disk;
mod epochs;
mod error;
mod folder;
mod index;
mod log;
mod producers;
mod scan;
pub mod sealed;
mod segment;
mod segment_header;

pub use aborts::AbortedTransaction;
pub use config::{CompactionConfig, LogConfig};
pub use error::{Flaw, LogError};
pub use log::{
    Appended, CheckpointState, Compaction, Cut, Deleted, Log, Progress, ReadPlan, Recovery,
    RetentionOutlook, SearchPlan, SyncJob, SyncOutcome, TimestampedOffset,
};
pub use producers::KnownProducer;
