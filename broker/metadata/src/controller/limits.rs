//! Bounds on requests, and through them on the size of a batch.

/// Partitions that one request may create or elect leaders for, as in Kafka.
pub const MAX_PARTITIONS_PER_REQUEST: usize = 10_000;
/// Topics that one request may delete, and settings that it may give.
pub const MAX_CHANGES_PER_REQUEST: usize = 10_000;
/// The names and values of all the settings that one request stores.
pub const MAX_SETTING_BYTES_PER_REQUEST: usize = 4 << 20;
/// Fencing a broker or changing min ISR has to be atomic, so one batch may touch every partition.
pub const MAX_REPLICAS_IN_CLUSTER: usize = 1_000_000;
/// The limits above keep every encoded batch below this. The transport must carry that much.
pub const MAX_BATCH_BYTES: usize = 64 << 20;
/// Leaders that one tick moves, so that clients meet the changes a few at a time.
pub const MAX_ELECTIONS_PER_TICK: usize = 1_000;
/// Groups that may have settings of their own, which outlive the group as they do in Kafka.
pub const MAX_CONFIGURED_GROUPS: usize = 10_000;
/// The id of such a group, which each of its records repeats.
pub const MAX_CONFIGURED_GROUP_ID_BYTES: usize = 1024;
/// Replicas that a rebalance copies to one broker at a time, and from one. Few, so that each copy
/// has enough of the throttle to outrun its partition's writes.
pub const MAX_COPIES_PER_BROKER: usize = 4;
/// Moves that one tick starts. Those that only reorder or drop replicas end at once.
pub const MAX_MOVES_PER_TICK: usize = 1_000;
/// Brokers that one request may take or return permits for.
pub const MAX_BROKERS_PER_REQUEST: usize = 1_000;
/// The name of a permit's holder.
pub const MAX_HOLDER_BYTES: usize = 255;
/// Features that one request may name. There are only a few.
pub const MAX_FEATURES_PER_REQUEST: usize = 100;
/// A fetch of them all has to be within a request's limit on items.
pub const MAX_REPLICAS_PER_BROKER: usize = 100_000;
pub const MAX_ACLS: usize = 100_000;
/// Users that have a password.
pub const MAX_USERS: usize = 50_000;
/// Users, client ids and pairs of them that have a quota.
pub const MAX_QUOTAS: usize = 50_000;
/// A user's name, a client id, or any one part of an ACL.
pub const MAX_NAME_BYTES: usize = 512;
/// Filters of one `DeleteAcls` that each take a look at every ACL.
pub const MAX_SWEEPING_FILTERS: usize = 100;
