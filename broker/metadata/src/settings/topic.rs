//! Every topic setting of Kafka 4.3, with the broker settings that are its defaults.

use super::definition::{Objection, Setting, Unit, setting, settings, synonym};
use super::inert::reason;
use super::throttled::ThrottledReplicas;
use super::value::Kind::{Boolean, List, OneOf, Ratio, SomeOf};
use super::value::{Value, int, int_between, long};

const UNLIMITED: &str = "9223372036854775807";
const ONE_WEEK_MS: &str = "604800000";

settings! {
    CLEANUP_POLICY = setting("cleanup.policy", SomeOf(&["compact", "delete"]), "delete",
        "`delete` drops old segments; `compact` keeps the last record of each key.")
        .synonyms(&[synonym("log.cleanup.policy")]);
    COMPRESSION_TYPE = setting("compression.type",
        OneOf(&["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]), "producer",
        "The codec that batches are stored in; `producer` keeps what was sent.")
        .synonyms(&[synonym("compression.type")]);
    DELETE_RETENTION_MS = setting("delete.retention.ms", long(0), "86400000",
        "How long a tombstone or a transaction's marker outlasts its first compaction, at least.")
        .synonyms(&[synonym("log.cleaner.delete.retention.ms")]);
    MAX_COMPACTION_LAG_MS = setting("max.compaction.lag.ms", long(1), UNLIMITED,
        "The age at which a segment is closed and compacted, whatever its share of the log.")
        .synonyms(&[synonym("log.cleaner.max.compaction.lag.ms")]);
    MIN_COMPACTION_LAG_MS = setting("min.compaction.lag.ms", long(0), "0",
        "The age below which compaction leaves a record alone.")
        .synonyms(&[synonym("log.cleaner.min.compaction.lag.ms")]);
    MIN_CLEANABLE_DIRTY_RATIO = setting("min.cleanable.dirty.ratio", Ratio, "0.5",
        "The uncompacted share of a log at which compaction starts.")
        .synonyms(&[synonym("log.cleaner.min.cleanable.ratio")]);
    FLUSH_MESSAGES = setting("flush.messages", long(1), UNLIMITED,
        "Sync a partition to disk once it holds this many unsynced records.")
        .synonyms(&[synonym("log.flush.interval.messages")]);
    FLUSH_MS = setting("flush.ms", long(0), UNLIMITED,
        "Sync a partition to disk once a record has been unsynced for this long.")
        .synonyms(&[synonym("log.flush.interval.ms"), synonym("log.flush.scheduler.interval.ms")]);
    FOLLOWER_THROTTLED_REPLICAS = setting("follower.replication.throttled.replicas", List, "",
        "The replicas that catch up under `follower.replication.throttled.rate`: \
         `partition:broker,...`, or `*` for all.")
        .guard(replica_list);
    INDEX_INTERVAL_BYTES = setting("index.interval.bytes", int(0), "4096",
        "Bytes of log between two index entries.")
        .synonyms(&[synonym("log.index.interval.bytes")]);
    LEADER_THROTTLED_REPLICAS = setting("leader.replication.throttled.replicas", List, "",
        "The replicas that, when they lead, send under `leader.replication.throttled.rate`: \
         `partition:broker,...`, or `*` for all.")
        .guard(replica_list);
    MAX_MESSAGE_BYTES = setting("max.message.bytes", int(0), "1048588",
        "The largest batch that is accepted, after compression.")
        .synonyms(&[synonym("message.max.bytes")]);
    TIMESTAMP_AFTER_MAX_MS = setting("message.timestamp.after.max.ms", long(0), "3600000",
        "How far a producer's timestamp may be ahead of the broker's clock.")
        .synonyms(&[synonym("log.message.timestamp.after.max.ms")]);
    TIMESTAMP_BEFORE_MAX_MS = setting("message.timestamp.before.max.ms", long(0), UNLIMITED,
        "How far a producer's timestamp may be behind the broker's clock.")
        .synonyms(&[synonym("log.message.timestamp.before.max.ms")]);
    TIMESTAMP_TYPE = setting("message.timestamp.type",
        OneOf(&["CreateTime", "LogAppendTime"]), "CreateTime",
        "Whose clock stamps a record: the producer's, or with `LogAppendTime` the leader's.")
        .synonyms(&[synonym("log.message.timestamp.type")]);
    MIN_INSYNC_REPLICAS = setting("min.insync.replicas", int(1), "1",
        "In-sync replicas needed to accept `acks=all` writes and to show new records to readers.")
        .synonyms(&[synonym("min.insync.replicas")]);
    RETENTION_BYTES = setting("retention.bytes", long(i64::MIN), "-1",
        "The size per partition above which its oldest segments are dropped; -1 for no limit.")
        .synonyms(&[synonym("log.retention.bytes")]);
    RETENTION_MS = setting("retention.ms", long(-1), ONE_WEEK_MS,
        "The age of its newest record at which a segment is dropped; -1 for no limit.")
        .synonyms(&[
            synonym("log.retention.ms").counting(Unit::Same, long(-1).except_zero()),
            synonym("log.retention.minutes").counting(Unit::Minutes, int(-1).except_zero()),
            synonym("log.retention.hours").counting(Unit::Hours("168"), int(-1).except_zero()),
        ]);
    SEGMENT_BYTES = setting("segment.bytes", int(1 << 20), "1073741824",
        "The size at which a new segment is started.")
        .synonyms(&[synonym("log.segment.bytes")]);
    SEGMENT_MS = setting("segment.ms", long(1), ONE_WEEK_MS,
        "The age at which a new segment is started.")
        .synonyms(&[
            synonym("log.roll.ms"),
            synonym("log.roll.hours").counting(Unit::Hours("168"), int(1)),
        ]);
    UNCLEAN_LEADER_ELECTION_ENABLE = setting("unclean.leader.election.enable", Boolean, "false",
        "Elect a replica that may lack committed records, or cut a damaged log, when no other is available.")
        .synonyms(&[synonym("unclean.leader.election.enable")]);

    GZIP_LEVEL = setting("compression.gzip.level", int_between(-1, 9).except_zero(), "-1",
        "The level at which the broker compresses with gzip.")
        .synonyms(&[synonym("compression.gzip.level")])
        .inert(reason::COMPRESSION_LEVELS);
    LZ4_LEVEL = setting("compression.lz4.level", int_between(1, 17), "9",
        "The level at which the broker compresses with LZ4.")
        .synonyms(&[synonym("compression.lz4.level")])
        .inert(reason::COMPRESSION_LEVELS);
    ZSTD_LEVEL = setting("compression.zstd.level", int_between(-131_072, 22), "3",
        "The level at which the broker compresses with Zstandard.")
        .synonyms(&[synonym("compression.zstd.level")])
        .inert(reason::COMPRESSION_LEVELS);
    FILE_DELETE_DELAY_MS = setting("file.delete.delay.ms", long(0), "60000",
        "How long the files of a dropped segment stay on disk.")
        .synonyms(&[synonym("log.segment.delete.delay.ms")])
        .inert(reason::LOG_INTERNALS);
    PREALLOCATE = setting("preallocate", Boolean, "false",
        "Give a new segment's file its full size at once.")
        .synonyms(&[synonym("log.preallocate")])
        .inert(reason::LOG_INTERNALS);
    SEGMENT_INDEX_BYTES = setting("segment.index.bytes", int(4), "10485760",
        "The largest size of a segment's index.")
        .synonyms(&[synonym("log.index.size.max.bytes")])
        .inert(reason::LOG_INTERNALS);
    SEGMENT_JITTER_MS = setting("segment.jitter.ms", long(0), "0",
        "The most that is taken off `segment.ms` at random.")
        .synonyms(&[
            synonym("log.roll.jitter.ms"),
            synonym("log.roll.jitter.hours").counting(Unit::Hours("0"), int(0)),
        ])
        .inert(reason::LOG_INTERNALS);
    LOCAL_RETENTION_BYTES = setting("local.retention.bytes", long(-2), "-2",
        "The size of a tiered partition that stays on the broker's disk.")
        .synonyms(&[synonym("log.local.retention.bytes")])
        .inert(reason::TIERED_STORAGE);
    LOCAL_RETENTION_MS = setting("local.retention.ms", long(-2), "-2",
        "How long a tiered segment stays on the broker's disk.")
        .synonyms(&[synonym("log.local.retention.ms")])
        .inert(reason::TIERED_STORAGE);
    REMOTE_LOG_COPY_DISABLE = setting("remote.log.copy.disable", Boolean, "false",
        "Stop copying segments to the object store.")
        .inert(reason::TIERED_STORAGE);
    REMOTE_LOG_DELETE_ON_DISABLE = setting("remote.log.delete.on.disable", Boolean, "false",
        "Drop the copies in the object store when tiering is turned off.")
        .inert(reason::TIERED_STORAGE);
    REMOTE_STORAGE_ENABLE = setting("remote.storage.enable", Boolean, "false",
        "Copy closed segments to an object store.")
        .guard(no_tiered_storage)
        .inert(reason::TIERED_STORAGE);
}

pub(super) fn no_tiered_storage(enabled: &Value) -> Option<Objection> {
    (*enabled == Value::Boolean(true)).then_some(Objection::Refused(
        "tiered storage is not built yet, so nothing would be copied to an object store",
    ))
}

fn replica_list(value: &Value) -> Option<Objection> {
    let expected = "* or a comma-separated list of partition:broker";
    ThrottledReplicas::parse(value).is_none().then_some(Objection::Invalid(expected))
}
