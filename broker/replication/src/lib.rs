//! One partition's replication: who is in sync, what is committed, and where logs diverge.
//! And the token bucket that throttles the followers that are out of sync.
//!
//! Nothing here does I/O or reads a clock. `now` is the time on a monotonic clock.

mod epochs;
mod follower;
mod leader;
mod progress;
mod throttle;

pub use epochs::{EpochEnd, check_leader_epoch, divergence};
pub use follower::{follower_high_watermark, truncation_point};
pub use leader::{Assignment, IsrMember, IsrProposal, LagLimits, Leader, Position};
pub use throttle::{Grant, RetryAt, TokenBucket};
