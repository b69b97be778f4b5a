//! One partition's leader and follower state.
