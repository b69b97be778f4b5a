//! The broker settings of Kafka that have no effect in Klamm, and why.

use super::definition::{Objection, Setting, optional};
use super::topic::no_tiered_storage;
use super::value::{Kind, Value, long};

/// Each follows "has no effect:", and says either "not built yet" or "no meaning here".
pub(super) mod reason {
    pub const COMPACTION_THROTTLE: &str = "a throttle on compaction is not built yet";
    pub const COMPRESSION_LEVELS: &str = "a choice of compression level is not built yet";
    pub const OTHER_LOGINS: &str = "OAUTHBEARER, Kerberos and delegation tokens are not built yet";
    pub const PER_LISTENER: &str = "a value of it for one listener is not built yet";
    pub const QUOTAS: &str = "quotas on anything but bytes are not built yet";
    pub const SHARE_GROUPS: &str = "share groups are not built yet";
    pub const STREAMS: &str = "the streams group protocol is not built yet";
    pub const TIERED_STORAGE: &str = "tiered storage is not built yet";
    pub const TWO_PHASE_COMMIT: &str = "two-phase commit is not built yet";

    pub const ALWAYS_ON: &str = "it has no meaning here, where this is always on";
    pub const GROUP_PROTOCOLS: &str =
        "it has no meaning here, where the classic and consumer protocols, and no others, are on";
    pub const INTERNALS: &str = "it tunes Kafka's own implementation and has no meaning here";
    pub const JAVA_TLS: &str = "it tunes Java's TLS and has no meaning here";
    pub const KEY_PASSWORDS: &str = "it has no meaning here, where keys are PEM and not encrypted";
    pub const LOG_INTERNALS: &str = "it tunes Kafka's own log files and has no meaning here";
    pub const METRICS: &str = "it has no meaning here, where metrics.listener serves the metrics";
    pub const ONE_DIRECTORY: &str = "it has no meaning here, where a node has one data directory";
    pub const PLUGINS: &str = "it is for a Java plug-in and has no meaning here";
    pub const QUORUM: &str = "it tunes Kafka's own Raft implementation and has no meaning here";
    pub const REGEX_REFRESH: &str =
        "it has no meaning here, where patterns are matched as soon as topics change";
    pub const REMOVED: &str = "Kafka has removed it, and it has no meaning here";
    pub const THREADS: &str = "it sizes Kafka's threads or buffers and has no meaning here";
    pub const ZOOKEEPER: &str = "it is for clusters on ZooKeeper and has no meaning here";
}

pub(super) const PLUGIN_PREFIXES: &[&str] =
    &["config.providers.", "confluent.", "remote.log.metadata.", "rlmm.config.", "rsm.config."];

/// Stands for any name that starts with one of [`PLUGIN_PREFIXES`].
pub(super) static PLUGIN_SETTING: Setting = unchecked("", reason::PLUGINS);

/// Stands for any `listener.name.NAME.SETTING`.
pub(super) static LISTENER_SETTING: Setting = unchecked("", reason::PER_LISTENER);

const fn unchecked(name: &'static str, reason: &'static str) -> Setting {
    optional(name, Kind::Unchecked, "").inert(reason)
}

pub(super) fn broker_settings() -> impl Iterator<Item = Setting> {
    let by_reason = BY_REASON.iter().flat_map(|(reason, names)| {
        names.split_ascii_whitespace().map(|name| unchecked(name, reason))
    });
    by_reason.chain(GUARDED.iter().copied()).chain([LOG_DIRS_THROTTLE])
}

/// `kafka-reassign-partitions` sets it beside the replication throttles, so it has to be taken.
const LOG_DIRS_THROTTLE: Setting = optional(
    "replica.alter.log.dirs.io.max.bytes.per.second",
    long(0),
    "Bytes a second that move between a broker's data directories.",
)
.inert(reason::ONE_DIRECTORY)
.dynamic();

/// Harmless at Kafka's default, and refused otherwise: to run on would break a promise.
const GUARDED: &[Setting] = &[
    unchecked("alter.config.policy.class.name", reason::PLUGINS).guard(no_policy),
    unchecked("config.providers", reason::PLUGINS).guard(no_providers),
    unchecked("create.topic.policy.class.name", reason::PLUGINS).guard(no_policy),
    unchecked("principal.builder.class", reason::PLUGINS).guard(default_principals),
    unchecked("sasl.server.callback.handler.class", reason::PLUGINS).guard(no_login_check),
    Setting {
        kind: Kind::Boolean,
        ..unchecked("remote.log.storage.system.enable", reason::TIERED_STORAGE)
    }
    .guard(no_tiered_storage),
    Setting {
        kind: Kind::Boolean,
        ..unchecked("zookeeper.metadata.migration.enable", reason::ZOOKEEPER)
    }
    .guard(no_migration),
];

fn no_policy(class: &Value) -> Option<Objection> {
    let reason = "Klamm loads no Java classes, so the policy would not be enforced";
    (*class != Value::Text("")).then_some(Objection::Refused(reason))
}

fn default_principals(class: &Value) -> Option<Objection> {
    const DEFAULT: &str =
        "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder";
    let reason = "Klamm loads no Java classes, so ACLs would meet other principals; \
                  see ssl.principal.mapping.rules";
    (!matches!(class, Value::Text("" | DEFAULT))).then_some(Objection::Refused(reason))
}

fn no_providers(providers: &Value) -> Option<Objection> {
    let reason = "Klamm loads no Java classes, so ${...} would be taken as plain text; \
                  pass such values in KAFKA_* variables";
    (*providers != Value::Text("")).then_some(Objection::Refused(reason))
}

fn no_login_check(class: &Value) -> Option<Objection> {
    let reason = "Klamm loads no Java classes, so that handler would not check the logins";
    (*class != Value::Text("")).then_some(Objection::Refused(reason))
}

fn no_migration(enabled: &Value) -> Option<Objection> {
    let reason = "Klamm cannot take over the metadata of a cluster on ZooKeeper";
    (*enabled == Value::Boolean(true)).then_some(Objection::Refused(reason))
}

#[rustfmt::skip]
const BY_REASON: &[(&str, &str)] = &[
    (reason::KEY_PASSWORDS, "ssl.key.password ssl.keystore.password ssl.truststore.password"),
    (reason::JAVA_TLS, "
        security.providers ssl.allow.dn.changes ssl.allow.san.changes ssl.keymanager.algorithm
        ssl.protocol ssl.provider ssl.secure.random.implementation ssl.trustmanager.algorithm"),
    (reason::PLUGINS, "
        client.quota.callback.class sasl.client.callback.handler.class ssl.engine.factory.class"),
    (reason::OTHER_LOGINS, "
        delegation.token.expiry.check.interval.ms
        delegation.token.expiry.time.ms delegation.token.max.lifetime.ms
        delegation.token.secret.key
        sasl.kerberos.kinit.cmd sasl.kerberos.min.time.before.relogin
        sasl.kerberos.principal.to.local.rules sasl.kerberos.service.name
        sasl.kerberos.ticket.renew.jitter sasl.kerberos.ticket.renew.window.factor
        sasl.login.callback.handler.class sasl.login.class sasl.login.connect.timeout.ms
        sasl.login.read.timeout.ms sasl.login.refresh.buffer.seconds
        sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor
        sasl.login.refresh.window.jitter sasl.login.retry.backoff.max.ms
        sasl.login.retry.backoff.ms sasl.oauthbearer.assertion.algorithm
        sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.exp.seconds
        sasl.oauthbearer.assertion.claim.iss sasl.oauthbearer.assertion.claim.jti.include
        sasl.oauthbearer.assertion.claim.nbf.seconds sasl.oauthbearer.assertion.claim.sub
        sasl.oauthbearer.assertion.file sasl.oauthbearer.assertion.private.key.file
        sasl.oauthbearer.assertion.private.key.passphrase sasl.oauthbearer.assertion.template.file
        sasl.oauthbearer.client.credentials.client.id
        sasl.oauthbearer.client.credentials.client.secret sasl.oauthbearer.clock.skew.seconds
        sasl.oauthbearer.expected.audience sasl.oauthbearer.expected.issuer
        sasl.oauthbearer.jwks.endpoint.refresh.ms
        sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms
        sasl.oauthbearer.jwks.endpoint.retry.backoff.ms sasl.oauthbearer.jwks.endpoint.url
        sasl.oauthbearer.jwt.retriever.class sasl.oauthbearer.jwt.validator.class
        sasl.oauthbearer.scope sasl.oauthbearer.scope.claim.name sasl.oauthbearer.sub.claim.name
        sasl.oauthbearer.token.endpoint.url"),
    (reason::TIERED_STORAGE, "
        follower.fetch.last.tiered.offset.enable remote.fetch.max.wait.ms
        remote.list.offsets.request.timeout.ms remote.log.index.file.cache.total.size.bytes
        remote.log.index.file.cache.ttl.ms remote.log.manager.copier.thread.pool.size
        remote.log.manager.copy.max.bytes.per.second remote.log.manager.copy.quota.window.num
        remote.log.manager.copy.quota.window.size.seconds
        remote.log.manager.expiration.thread.pool.size
        remote.log.manager.fetch.max.bytes.per.second remote.log.manager.fetch.quota.window.num
        remote.log.manager.fetch.quota.window.size.seconds
        remote.log.manager.follower.thread.pool.size remote.log.manager.task.interval.ms
        remote.log.manager.task.retry.backoff.max.ms remote.log.manager.task.retry.backoff.ms
        remote.log.manager.task.retry.jitter remote.log.manager.thread.pool.size
        remote.log.metadata.custom.metadata.max.bytes remote.log.metadata.manager.class.name
        remote.log.metadata.manager.class.path remote.log.metadata.manager.impl.prefix
        remote.log.metadata.manager.listener.name remote.log.reader.max.pending.tasks
        remote.log.reader.threads remote.log.storage.manager.class.name
        remote.log.storage.manager.class.path remote.log.storage.manager.impl.prefix"),
    (reason::COMPACTION_THROTTLE, "log.cleaner.io.max.bytes.per.second"),
    (reason::TWO_PHASE_COMMIT, "transaction.two.phase.commit.enable"),
    (reason::ALWAYS_ON, "log.cleaner.enable transaction.partition.verification.enable"),
    (reason::THREADS, "
        log.cleaner.io.buffer.load.factor log.cleaner.io.buffer.size log.cleaner.threads
        transaction.state.log.load.buffer.size"),
    (reason::INTERNALS, "
        add.partitions.to.txn.retry.backoff.max.ms add.partitions.to.txn.retry.backoff.ms
        transaction.abort.timed.out.transaction.cleanup.interval.ms
        transaction.remove.expired.transaction.cleanup.interval.ms"),
    (reason::SHARE_GROUPS, "
        group.share.assignment.interval.ms group.share.assignor.offload.enable
        group.share.assignors group.share.delivery.count.limit group.share.heartbeat.interval.ms
        group.share.initialize.retry.interval.ms group.share.max.assignment.interval.ms
        group.share.max.delivery.count.limit group.share.max.heartbeat.interval.ms
        group.share.max.partition.max.record.locks group.share.max.record.lock.duration.ms
        group.share.max.session.timeout.ms group.share.max.share.sessions group.share.max.size
        group.share.min.assignment.interval.ms group.share.min.delivery.count.limit
        group.share.min.heartbeat.interval.ms group.share.min.partition.max.record.locks
        group.share.min.record.lock.duration.ms group.share.min.session.timeout.ms
        group.share.partition.max.record.locks group.share.persister.class.name
        group.share.record.lock.duration.ms group.share.session.timeout.ms
        share.coordinator.append.linger.ms share.coordinator.cached.buffer.max.bytes
        share.coordinator.cold.partition.snapshot.interval.ms share.coordinator.load.buffer.size
        share.coordinator.snapshot.update.records.per.snapshot
        share.coordinator.state.topic.compression.codec share.coordinator.state.topic.min.isr
        share.coordinator.state.topic.num.partitions
        share.coordinator.state.topic.prune.interval.ms
        share.coordinator.state.topic.replication.factor
        share.coordinator.state.topic.segment.bytes share.coordinator.threads
        share.coordinator.write.timeout.ms share.fetch.purgatory.purge.interval.requests"),
    (reason::GROUP_PROTOCOLS, "group.coordinator.rebalance.protocols"),
    (reason::REGEX_REFRESH, "group.consumer.regex.refresh.interval.ms"),
    (reason::STREAMS, "
        group.streams.assignment.interval.ms
        group.streams.assignor.offload.enable group.streams.heartbeat.interval.ms
        group.streams.initial.rebalance.delay.ms group.streams.max.assignment.interval.ms
        group.streams.max.heartbeat.interval.ms group.streams.max.session.timeout.ms
        group.streams.max.size group.streams.max.standby.replicas
        group.streams.min.assignment.interval.ms group.streams.min.heartbeat.interval.ms
        group.streams.min.session.timeout.ms group.streams.num.standby.replicas
        group.streams.session.timeout.ms"),
    (reason::ONE_DIRECTORY, "
        alter.log.dirs.replication.quota.window.num
        alter.log.dirs.replication.quota.window.size.seconds cordoned.log.dirs
        log.dir.failure.timeout.ms metadata.log.dir num.replica.alter.log.dirs.threads"),
    (reason::QUOTAS, "
        controller.quota.window.num controller.quota.window.size.seconds
        max.connection.creation.rate"),
    (reason::INTERNALS, "
        early.start.listeners quota.window.num quota.window.size.seconds
        replication.quota.window.num replication.quota.window.size.seconds"),
    (reason::METRICS, "
        kafka.metrics.polling.interval.secs kafka.metrics.reporters metric.reporters
        metrics.jmx.exclude metrics.jmx.include metrics.num.samples metrics.recording.level
        metrics.sample.window.ms telemetry.max.bytes"),
    (reason::THREADS, "
        background.threads delete.records.purgatory.purge.interval.requests
        fetch.purgatory.purge.interval.requests group.consumer.assignor.offload.enable
        group.coordinator.background.threads
        group.coordinator.cached.buffer.max.bytes group.coordinator.threads num.io.threads
        num.network.threads num.recovery.threads.per.data.dir num.replica.fetchers
        offsets.load.buffer.size producer.purgatory.purge.interval.requests
        queued.max.requests replica.socket.receive.buffer.bytes
        socket.listen.backlog.size socket.receive.buffer.bytes socket.send.buffer.bytes"),
    (reason::QUORUM, "
        controller.performance.always.log.threshold.ms controller.performance.sample.period.ms
        controller.quorum.append.linger.ms controller.quorum.auto.join.enable
        controller.quorum.election.backoff.max.ms controller.quorum.fetch.max.bytes
        controller.quorum.fetch.snapshot.max.bytes controller.quorum.fetch.timeout.ms
        controller.quorum.request.timeout.ms controller.quorum.retry.backoff.ms
        internal.metadata.delete.delay.millis internal.metadata.log.segment.bytes
        internal.metadata.max.batch.size.in.bytes metadata.log.max.snapshot.interval.ms
        metadata.log.segment.bytes metadata.log.segment.ms metadata.max.idle.interval.ms
        metadata.max.retention.bytes metadata.max.retention.ms"),
    (reason::LOG_INTERNALS, "
        log.flush.start.offset.checkpoint.interval.ms log.initial.task.delay.ms
        replica.high.watermark.checkpoint.interval.ms"),
    (reason::INTERNALS, "
        controlled.shutdown.enable controller.socket.timeout.ms group.coordinator.append.linger.ms
        initial.broker.registration.timeout.ms
        offsets.topic.compression.codec producer.id.expiration.check.interval.ms
        replica.fetch.min.bytes replica.socket.timeout.ms request.timeout.ms
        server.max.startup.time.ms socket.connection.setup.timeout.max.ms
        socket.connection.setup.timeout.ms unclean.leader.election.interval.ms
        unstable.api.versions.enable unstable.feature.versions.enable"),
    (reason::ZOOKEEPER, "
        broker.id.generation.enable control.plane.listener.name controlled.shutdown.max.retries
        controlled.shutdown.retry.backoff.ms inter.broker.protocol.version
        password.encoder.cipher.algorithm password.encoder.iterations password.encoder.key.length
        password.encoder.keyfactory.algorithm password.encoder.old.secret password.encoder.secret
        reserved.broker.max.id zookeeper.clientCnxnSocket zookeeper.connect
        zookeeper.connection.timeout.ms zookeeper.max.in.flight.requests
        zookeeper.metadata.migration.min.batch.size zookeeper.session.timeout.ms zookeeper.set.acl
        zookeeper.ssl.cipher.suites zookeeper.ssl.client.enable zookeeper.ssl.crl.enable
        zookeeper.ssl.enabled.protocols zookeeper.ssl.endpoint.identification.algorithm
        zookeeper.ssl.keystore.location zookeeper.ssl.keystore.password
        zookeeper.ssl.keystore.type zookeeper.ssl.ocsp.enable zookeeper.ssl.protocol
        zookeeper.ssl.truststore.location zookeeper.ssl.truststore.password
        zookeeper.ssl.truststore.type zookeeper.sync.time.ms"),
    (reason::REMOVED, "
        advertised.host.name advertised.port auto.include.jmx.reporter delegation.token.master.key
        group.coordinator.new.enable group.share.enable host.name
        leader.imbalance.per.broker.percentage log.message.downconversion.enable
        log.message.format.version log.message.timestamp.difference.max.ms metrics.jmx.blacklist
        metrics.jmx.whitelist offsets.commit.required.acks port quota.consumer.default
        quota.producer.default"),
];
