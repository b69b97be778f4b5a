//! The shape that all requests about one group share, so that the shell routes them alike.

use klamm_wire::ErrorCode;

use crate::{Context, Shard};

pub trait GroupRequest {
    type Reply;

    fn group_id(&self) -> &str;

    /// The reply that reports `error` for the whole request, in a form that clients of `version`
    /// understand.
    fn refusal(&self, error: ErrorCode, version: i16) -> Self::Reply;
}

/// A request that is decided at once. `JoinGroup` and `SyncGroup` wait for other members instead:
/// see [`Shard::join_group`] and [`Shard::sync_group`].
pub trait Operation: GroupRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        version: i16,
    ) -> Result<Self::Reply, ErrorCode>;

    /// Whether `reply` holds even if the records that have not committed yet never do.
    fn may_skip_commit(&self, _reply: &Self::Reply) -> bool {
        false
    }
}
