//! Record batches of format version 2, as they travel in Produce and Fetch and lie on disk.
//!
//! ```
//! use klamm_wire::LeaderEpoch;
//! use klamm_wire::batch::{self, BatchBuilder, BatchMut, Compression, ProduceRules};
//!
//! let mut builder = BatchBuilder::new(Compression::Lz4);
//! builder.push(1_000, Some(b"key"), Some(b"value"), &[]);
//! let mut bytes = builder.build()?.to_vec();
//!
//! // A leader checks the batch, and gives it its place in the log.
//! let checked = batch::validate(&bytes, &ProduceRules::default())?;
//! let mut stamped = BatchMut::parse(&mut bytes)?;
//! stamped.set_max_timestamp(checked.max_timestamp);
//! stamped.set_base_offset(42);
//! stamped.set_leader_epoch(LeaderEpoch(3));
//!
//! // A consumer reads it.
//! for batch in batch::batches(&bytes) {
//!     for record in &batch?.records(1 << 20)? {
//!         let record = record?;
//!         assert_eq!((record.offset, record.value), (42, Some(&b"value"[..])));
//!     }
//! }
//! # Ok::<(), batch::BatchError>(())
//! ```

mod builder;
mod compression;
mod error;
mod header;
mod marker;
mod record;
mod stamp;
mod thin;
mod validate;
mod view;

pub use builder::BatchBuilder;
pub use compression::{Compression, MAX_DECOMPRESSED_SIZE, UnknownCompression};
pub use error::{BatchError, RecordError, RecordFault};
pub use header::{BatchHeader, HEADER_SIZE, LOG_OVERHEAD, MAGIC, NO_TIMESTAMP, TimestampType};
pub use marker::Marker;
pub use record::{Header, Headers, Record, RecordIter, Records};
pub use stamp::{BatchMut, Stamped};
pub use thin::{filler, thinned};
pub use validate::{ProduceRules, Validated, validate};
pub use view::{Batch, Batches, TimestampedOffset, batches};
