//! The broker settings that Klamm honours. Those that are defaults for topics are declared with
//! the topic settings.

use std::net::IpAddr;

use super::definition::{Objection, Setting, optional, setting, settings};
use super::value::Kind::{Boolean, List, SomeOf, Text};
use super::value::{Value, int, long, short};

pub const LEADER_SELECTOR: &str = "org.apache.kafka.common.replica.LeaderSelector";
pub const RACK_AWARE_SELECTOR: &str = "org.apache.kafka.common.replica.RackAwareReplicaSelector";

/// Each server-side assignor's name, and that of its class in Kafka.
pub const ASSIGNORS: [(&str, &str); 2] = [
    ("uniform", "org.apache.kafka.coordinator.group.assignor.UniformAssignor"),
    ("range", "org.apache.kafka.coordinator.group.assignor.RangeAssignor"),
];

const UNLIMITED: &str = "2147483647";
const UNLIMITED_RATE: &str = "9223372036854775807";

settings! {
    NODE_ID = optional("node.id", int(0),
        "This node's id, unique in the cluster. Required.");
    BROKER_ID = setting("broker.id", int(-1), "-1",
        "The older name of `node.id`.");
    PROCESS_ROLES = setting("process.roles", SomeOf(&["broker", "controller"]), "broker,controller",
        "`broker,controller`, or `broker` for a node that never votes on metadata.")
        .guard(includes_broker);
    BROKER_RACK = optional("broker.rack", Text,
        "The rack or zone of this node. Replicas and voters are spread over racks.");
    LOG_DIRS = optional("log.dirs", List,
        "The one directory that holds this node's data; created if it is missing.")
        .guard(one_directory);
    LOG_DIR = setting("log.dir", List, "/tmp/kafka-logs",
        "The data directory while `log.dirs` is unset.")
        .guard(one_directory);

    LISTENERS = setting("listeners", List, "PLAINTEXT://:9092",
        "Where to listen, as `NAME://host:port`. An empty host means every address.");
    ADVERTISED_LISTENERS = optional("advertised.listeners", List,
        "The addresses that clients and other nodes are given, in the form of `listeners`.");
    LISTENER_SECURITY_PROTOCOL_MAP = setting("listener.security.protocol.map", Text,
        "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
        "Each listener's protocol, as `NAME:PROTOCOL`.");
    CONTROLLER_LISTENER_NAMES = optional("controller.listener.names", List,
        "The listeners for the metadata quorum. Other nodes use the first.");
    INTER_BROKER_LISTENER_NAME = optional("inter.broker.listener.name", Text,
        "The listener that followers fetch from; `PLAINTEXT` while unset.");
    METRICS_LISTENER = optional("metrics.listener", Text,
        "`host:port` or `:port` for `/metrics`, `/healthz` and `/readyz`. Klamm only.");

    QUORUM_VOTERS = setting("controller.quorum.voters", List, "",
        "The first voters of a new cluster, as `id@host:port`.");
    QUORUM_BOOTSTRAP_SERVERS = setting("controller.quorum.bootstrap.servers", List, "",
        "Controller addresses of any peers, as `host:port`, through which to find the cluster.");
    QUORUM_SIZE = setting("controller.quorum.size", int(1), "3",
        "How many voters the cluster keeps, 3 or 5, where it has the nodes. Klamm only.")
        .guard(three_or_five);
    QUORUM_ELECTION_TIMEOUT_MS = setting("controller.quorum.election.timeout.ms", int(10), "500",
        "The silence from the metadata leader after which a voter may stand for election.");
    SNAPSHOT_BYTES = setting("metadata.log.max.record.bytes.between.snapshots", long(1), "20971520",
        "Bytes of metadata log after which a snapshot is taken.");
    CLUSTER_ID = optional("cluster.id", Text,
        "The id that a new cluster takes. A disk or a peer with another is refused. Klamm only.");
    CLUSTER_FORMATION_ENABLE = setting("cluster.formation.enable", Boolean, "true",
        "Whether empty first voters may form a new cluster. Klamm only.");
    HEARTBEAT_INTERVAL_MS = setting("broker.heartbeat.interval.ms", int(1), "200",
        "How often a broker reports to the controller.");
    SESSION_TIMEOUT_MS = setting("broker.session.timeout.ms", int(1), "2000",
        "The silence after which a broker is fenced and its partitions get new leaders.");

    NUM_PARTITIONS = setting("num.partitions", int(1), "1",
        "Partitions of a topic whose creator names no count.");
    DEFAULT_REPLICATION_FACTOR = setting("default.replication.factor", int(1), "1",
        "Replicas per partition of a topic whose creator names no factor.")
        .guard(fits_a_replication_factor)
        .dynamic();
    AUTO_CREATE_TOPICS_ENABLE = setting("auto.create.topics.enable", Boolean, "true",
        "Create a topic when a client asks for its metadata.");
    DELETE_TOPIC_ENABLE = setting("delete.topic.enable", Boolean, "true",
        "Whether topics may be deleted.");

    AUTO_LEADER_REBALANCE_ENABLE = setting("auto.leader.rebalance.enable", Boolean, "true",
        "Give leadership back to a partition's first replica once that is in sync.");
    LEADER_IMBALANCE_CHECK_INTERVAL_SECONDS =
        setting("leader.imbalance.check.interval.seconds", long(1), "5",
        "How often the controller looks for leaderships to give back.");
    REPLICA_LAG_TIME_MAX_MS = setting("replica.lag.time.max.ms", long(1), "30000",
        "How long a follower may stay behind before it leaves the in-sync replicas.");
    REPLICA_FETCH_WAIT_MAX_MS = setting("replica.fetch.wait.max.ms", int(0), "500",
        "How long a follower's fetch waits for new records.");
    REPLICA_FETCH_MAX_BYTES = setting("replica.fetch.max.bytes", int(0), "1048576",
        "Bytes per partition in a follower's fetch. A larger first batch still passes.");
    REPLICA_FETCH_RESPONSE_MAX_BYTES =
        setting("replica.fetch.response.max.bytes", int(0), "10485760",
        "Bytes in the whole of a follower's fetch. A larger first batch still passes.");
    REPLICA_FETCH_BACKOFF_MS = setting("replica.fetch.backoff.ms", int(0), "50",
        "A follower's longest pause after a failed fetch.");
    REPLICA_SELECTOR_CLASS = optional("replica.selector.class", Text,
        "Kafka's `RackAwareReplicaSelector`, by its full name, lets consumers read in their rack.")
        .guard(built_in_selector);
    LEADER_THROTTLED_RATE = setting("leader.replication.throttled.rate", long(0), UNLIMITED_RATE,
        "Bytes a second that the broker's throttled leaders send to followers that are out of sync.")
        .dynamic();
    FOLLOWER_THROTTLED_RATE =
        setting("follower.replication.throttled.rate", long(0), UNLIMITED_RATE,
        "Bytes a second that the broker's throttled followers fetch while they are out of sync.")
        .dynamic();
    REFILL_THROTTLED_RATE = setting("replica.refill.throttled.rate", long(0), UNLIMITED_RATE,
        "Bytes a second that a broker on an empty disk fetches for its replicas that are out of sync. \
         Klamm only.")
        .dynamic();

    FETCH_MAX_BYTES = setting("fetch.max.bytes", int(1024), "57671680",
        "Bytes of records in one fetch response. A larger first batch still passes.");
    FETCH_SESSION_SLOTS = setting("max.incremental.fetch.session.cache.slots", int(0), "1000",
        "The most fetch sessions that a broker keeps for consumers.");
    SOCKET_REQUEST_MAX_BYTES = setting("socket.request.max.bytes", int(1), "104857600",
        "The largest request that is read.");
    CONNECTIONS_MAX_IDLE_MS = setting("connections.max.idle.ms", long(-1).except_zero(), "600000",
        "The idle time after which a connection is closed; -1 for never.");
    MAX_CONNECTIONS = setting("max.connections", int(1), UNLIMITED,
        "The most connections that are open at once, and never more than half of the limit on \
         open files. Further ones are closed.")
        .dynamic();
    MAX_CONNECTIONS_PER_IP = setting("max.connections.per.ip", int(0), UNLIMITED,
        "The same from any one address.")
        .dynamic();
    MAX_CONNECTIONS_PER_IP_OVERRIDES = setting("max.connections.per.ip.overrides", List, "",
        "Other limits for single addresses, as `IP:COUNT`.")
        .guard(limits_of_addresses)
        .dynamic();
    CONNECTIONS_MAX_STALL_MS = setting("connections.max.stall.ms", int(1), "30000",
        "How long a half-sent request may stall, and a connection may take to log in. Klamm only.");
    QUEUED_MAX_REQUEST_BYTES = setting("queued.max.request.bytes", long(-1).except_zero(), "-1",
        "The memory for all requests and responses; -1 for 256 MiB.");
    MAX_REQUEST_PARTITION_SIZE_LIMIT = setting("max.request.partition.size.limit", int(1), "2000",
        "The most partitions in one `DescribeTopicPartitions` response.");

    RETENTION_CHECK_INTERVAL_MS = setting("log.retention.check.interval.ms", long(1), "300000",
        "How often logs are checked for segments to drop.");
    CLEANER_BACKOFF_MS = setting("log.cleaner.backoff.ms", long(0), "15000",
        "How long compaction rests when no log is due.");
    CLEANER_DEDUPE_BUFFER_SIZE = setting("log.cleaner.dedupe.buffer.size", long(1), "134217728",
        "The most memory that compaction takes for keys. With more keys it makes more passes.");
    CHECKPOINT_INTERVAL_MS = setting("log.flush.offset.checkpoint.interval.ms", int(1), "10000",
        "How often a log that was written to is synced and gets a recovery point.");
    PRODUCER_ID_EXPIRATION_MS = setting("producer.id.expiration.ms", int(1), "86400000",
        "How long a partition remembers the sequence of an idle producer.")
        .dynamic();

    TRANSACTION_MAX_TIMEOUT_MS = setting("transaction.max.timeout.ms", int(1), "900000",
        "The longest `transaction.timeout.ms` that a producer may ask for.");
    TRANSACTIONAL_ID_EXPIRATION_MS = setting("transactional.id.expiration.ms", int(1), "604800000",
        "How long a transactional id with no open transaction is remembered.");
    TRANSACTION_TOPIC_PARTITIONS = setting("transaction.state.log.num.partitions", int(1), "50",
        "Partitions that `__transaction_state` is created with.");
    TRANSACTION_TOPIC_FACTOR = optional("transaction.state.log.replication.factor", short(1),
        "Replicas that `__transaction_state` is created with, if not `offsets.topic.replication.factor`.");
    TRANSACTION_TOPIC_MIN_ISR = optional("transaction.state.log.min.isr", int(1),
        "The `min.insync.replicas` that `__transaction_state` is created with, if not the cluster's or, with three replicas or more, at least 2.");
    TRANSACTION_TOPIC_SEGMENT_BYTES =
        setting("transaction.state.log.segment.bytes", int(1 << 20), "4194304",
        "The `segment.bytes` that `__transaction_state` is created with.");

    OFFSETS_TOPIC_NUM_PARTITIONS = setting("offsets.topic.num.partitions", int(1), "50",
        "Partitions that `__consumer_offsets` is created with.");
    OFFSETS_TOPIC_REPLICATION_FACTOR = setting("offsets.topic.replication.factor", short(1), "3",
        "Replicas that `__consumer_offsets` is created with. Groups wait for as many brokers.")
        .dynamic();
    OFFSETS_TOPIC_SEGMENT_BYTES = setting("offsets.topic.segment.bytes", int(1 << 20), "4194304",
        "The `segment.bytes` that `__consumer_offsets` is created with.");
    OFFSETS_COMMIT_TIMEOUT_MS = setting("offsets.commit.timeout.ms", int(1), "5000",
        "How long a group's write waits to be replicated.");
    OFFSETS_RETENTION_MINUTES = setting("offsets.retention.minutes", int(1), "10080",
        "How long committed offsets outlive their last use.");
    OFFSETS_RETENTION_CHECK_INTERVAL_MS =
        setting("offsets.retention.check.interval.ms", long(1), "600000",
        "How often expired offsets are removed.");
    OFFSET_METADATA_MAX_BYTES = setting("offset.metadata.max.bytes", int(0), "4096",
        "The longest metadata that a committed offset may carry.");
    GROUP_MIN_SESSION_TIMEOUT_MS = setting("group.min.session.timeout.ms", int(0), "6000",
        "The shortest session timeout that a group member may ask for.");
    GROUP_MAX_SESSION_TIMEOUT_MS = setting("group.max.session.timeout.ms", int(0), "1800000",
        "The longest session timeout that a group member may ask for.");
    GROUP_INITIAL_REBALANCE_DELAY_MS = setting("group.initial.rebalance.delay.ms", int(0), "3000",
        "How long an empty group waits for more members before it assigns partitions.");
    GROUP_MAX_SIZE = setting("group.max.size", int(1), UNLIMITED,
        "The most members in one classic group.");

    CONSUMER_SESSION_TIMEOUT_MS = setting("group.consumer.session.timeout.ms", int(1), "45000",
        "The silence after which a member is removed, under the consumer protocol.");
    CONSUMER_MIN_SESSION_TIMEOUT_MS =
        setting("group.consumer.min.session.timeout.ms", int(1), "45000",
        "The lowest `consumer.session.timeout.ms` of a group.");
    CONSUMER_MAX_SESSION_TIMEOUT_MS =
        setting("group.consumer.max.session.timeout.ms", int(1), "60000",
        "The highest `consumer.session.timeout.ms` of a group.");
    CONSUMER_HEARTBEAT_INTERVAL_MS = setting("group.consumer.heartbeat.interval.ms", int(1), "5000",
        "How often members are told to report, under the consumer protocol.");
    CONSUMER_MIN_HEARTBEAT_INTERVAL_MS =
        setting("group.consumer.min.heartbeat.interval.ms", int(1), "5000",
        "The lowest `consumer.heartbeat.interval.ms` of a group.");
    CONSUMER_MAX_HEARTBEAT_INTERVAL_MS =
        setting("group.consumer.max.heartbeat.interval.ms", int(1), "15000",
        "The highest `consumer.heartbeat.interval.ms` of a group.");
    CONSUMER_ASSIGNMENT_INTERVAL_MS =
        setting("group.consumer.assignment.interval.ms", int(0), "1000",
        "The least time between two assignments of a group, under the consumer protocol.")
        .dynamic();
    CONSUMER_MIN_ASSIGNMENT_INTERVAL_MS =
        setting("group.consumer.min.assignment.interval.ms", int(0), "0",
        "The lowest `consumer.assignment.interval.ms` of a group.");
    CONSUMER_MAX_ASSIGNMENT_INTERVAL_MS =
        setting("group.consumer.max.assignment.interval.ms", int(0), "15000",
        "The highest `consumer.assignment.interval.ms` of a group.");
    CONSUMER_MAX_SIZE = setting("group.consumer.max.size", int(1), UNLIMITED,
        "The most members in one group under the consumer protocol.");
    CONSUMER_ASSIGNORS = setting("group.consumer.assignors", List, "uniform,range",
        "The assignors that members may name, also by Kafka's class names. The first is the default.")
        .guard(built_in_assignors);
    CONSUMER_MIGRATION_POLICY = setting("group.consumer.migration.policy", Text, "bidirectional",
        "Which way a live group may change protocol: `upgrade` from classic, `downgrade` to it, \
         `bidirectional` or `disabled`.")
        .guard(migration_policy);
}

/// One item of `max.connections.per.ip.overrides`.
pub(super) fn limit_of_address(item: &str) -> Option<(IpAddr, usize)> {
    let (address, count) = item.rsplit_once(':')?;
    let address: IpAddr = address.trim().trim_matches(['[', ']']).parse().ok()?;
    Some((address.to_canonical(), count.trim().parse().ok()?))
}

fn limits_of_addresses(list: &Value) -> Option<Objection> {
    (!matches!(list, Value::List(items) if items.iter().all(|it| limit_of_address(it).is_some())))
        .then_some(Objection::Invalid("a list of IP:COUNT, with addresses and not host names"))
}

fn includes_broker(roles: &Value) -> Option<Objection> {
    let is_broker = matches!(roles, Value::List(roles) if roles.contains(&"broker"));
    (!is_broker).then_some(Objection::Refused(
        "every Klamm node is a broker that holds the metadata log, and the cluster picks its \
         voters among them, so no separate controllers are needed; use broker,controller",
    ))
}

fn one_directory(directories: &Value) -> Option<Objection> {
    match directories {
        Value::List(list) if list.len() == 1 => None,
        Value::List(list) if list.len() > 1 => Some(Objection::Refused(
            "a node keeps its data in one directory; join the disks into one volume, \
             or run a node for each",
        )),
        _ => Some(Objection::Invalid("a directory")),
    }
}

fn three_or_five(size: &Value) -> Option<Objection> {
    (!matches!(size, Value::Integer(3 | 5))).then_some(Objection::Invalid("3 or 5"))
}

/// Kafka declares the default factor with 32 bits, but its protocol carries 16.
fn fits_a_replication_factor(factor: &Value) -> Option<Objection> {
    let fits = matches!(factor, Value::Integer(factor) if i16::try_from(*factor).is_ok());
    (!fits).then_some(Objection::Invalid("a whole number from 1 to 32767"))
}

fn built_in_selector(class: &Value) -> Option<Objection> {
    (!matches!(class, Value::Text("" | LEADER_SELECTOR | RACK_AWARE_SELECTOR))).then_some(
        Objection::Refused(
            "Klamm loads no Java classes; it knows org.apache.kafka.common.replica.LeaderSelector \
             and org.apache.kafka.common.replica.RackAwareReplicaSelector",
        ),
    )
}

/// The short name of an assignor that is given by either of its names.
pub fn assignor_named(given: &str) -> Option<&'static str> {
    ASSIGNORS.iter().find(|(name, class)| given == *name || given == *class).map(|(name, _)| *name)
}

fn built_in_assignors(assignors: &Value) -> Option<Objection> {
    match assignors {
        Value::List(list) if !list.is_empty() => {
            list.iter().any(|it| assignor_named(it).is_none()).then_some(Objection::Refused(
                "Klamm loads no Java classes; its assignors are uniform and range",
            ))
        }
        _ => Some(Objection::Invalid("uniform, range or both")),
    }
}

fn migration_policy(policy: &Value) -> Option<Objection> {
    let choices = ["bidirectional", "upgrade", "downgrade", "disabled"];
    let is_known = |text: &str| choices.iter().any(|choice| choice.eq_ignore_ascii_case(text));
    (!matches!(policy, Value::Text(text) if is_known(text)))
        .then_some(Objection::Invalid("one of bidirectional, upgrade, downgrade, disabled"))
}
