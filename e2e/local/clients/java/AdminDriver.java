import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.DescribeConfigsOptions;
import org.apache.kafka.clients.admin.DescribeProducersOptions;
import org.apache.kafka.clients.admin.FeatureUpdate;
import org.apache.kafka.clients.admin.ListConfigResourcesOptions;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UpdateFeaturesOptions;
import org.apache.kafka.clients.admin.UserScramCredentialDeletion;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionReplica;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.quota.ClientQuotaFilter;
import org.apache.kafka.common.quota.ClientQuotaFilterComponent;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/**
 * The Java admin client, for the brokers in the first argument. It answers each line of input with
 * one line: the result, "ok" if there is none, or the name of the exception.
 */
public final class AdminDriver {
    private final Admin admin;
    private final Deque<String> words;

    private AdminDriver(Admin admin, String line) {
        this.admin = admin;
        words = new ArrayDeque<>(List.of(line.split(" ")));
    }

    public static void main(String[] arguments) throws Exception {
        try (var admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                try {
                    var result = new AdminDriver(admin, line).run();
                    System.out.println(result == null ? "ok" : result);
                } catch (ExecutionException failure) {
                    System.err.println(line + ": " + failure.getCause());
                    System.out.println(failure.getCause().getClass().getSimpleName());
                }
            }
        }
    }

    private Object run() throws Exception {
        var command = words.pop();
        return switch (command) {
            case "create-topic" -> createTopic();
            case "list-topics" -> sorted(admin.listTopics().names().get(), name -> name);
            case "describe-topic" -> describeTopic(words.pop());
            case "grow-topic" -> growTopic(words.pop(), Integer.parseInt(words.pop()));
            case "delete-topic" -> admin.deleteTopics(words).all().get();
            case "describe-config" -> describeConfig(resource(), words.pop());
            case "alter-config" -> alterConfig(resource(), words.pop(), words.pop(), words.poll());
            case "describe-cluster" -> describeCluster();
            case "describe-quorum" -> describeQuorum();
            case "list-offset" -> listOffset(partition(), words.pop());
            case "delete-records" -> deleteRecords(partition(), Long.parseLong(words.pop()));
            case "describe-producers" -> describeProducers(partition(), words.poll());
            case "describe-log-dirs" -> describeLogDirs(Integer.parseInt(words.pop()), words.pop());
            case "describe-replica-dir" -> replicaDir(Integer.parseInt(words.pop()), words.pop());
            case "describe-features" -> describeFeatures();
            case "update-feature" -> updateFeature(words.pop(), Short.parseShort(words.pop()));
            case "elect" -> elect(ElectionType.valueOf(words.pop()));
            case "list-reassignments" ->
                    admin.listPartitionReassignments(Set.of(partition())).reassignments().get();
            case "reassign" -> reassign(partition(), Integer.parseInt(words.pop()));
            case "list-resources" -> listResources();
            case "describe-quotas" -> describeQuotas();
            case "set-quota" -> setQuota(words.pop());
            case "describe-users" -> admin.describeUserScramCredentials().all().get();
            case "describe-user" -> describeUser(words.pop());
            case "set-user" -> setUser(words.pop());
            case "delete-user" -> deleteUser(words.pop());
            case "describe-acls" -> admin.describeAcls(AclBindingFilter.ANY).values().get();
            case "create-acl" -> createAcl(words.pop());
            case "delete-acls" -> admin.deleteAcls(List.of(AclBindingFilter.ANY)).all().get();
            case "list-groups" -> listGroups();
            case "describe-group" -> describeGroup(words.pop());
            case "group-offsets" -> groupOffsets(words.pop());
            case "delete-group" -> admin.deleteConsumerGroups(words).all().get();
            default -> throw new IllegalArgumentException(command);
        };
    }

    /** The first partition of the topic that is named next. */
    private TopicPartition partition() {
        return new TopicPartition(words.pop(), 0);
    }

    private String createTopic() throws Exception {
        var name = words.pop();
        var partitions = Integer.parseInt(words.pop());
        var topic = new NewTopic(name, partitions, Short.parseShort(words.pop()));
        var configs = new HashMap<String, String>();
        words.forEach(word -> configs.put(word.split("=")[0], word.split("=")[1]));
        var created = admin.createTopics(List.of(topic.configs(configs)));
        return created.numPartitions(name).get() + "x" + created.replicationFactor(name).get();
    }

    private String describeTopic(String name) throws Exception {
        var topic = admin.describeTopics(List.of(name)).allTopicNames().get().get(name);
        return sorted(topic.partitions(), it -> "%d:replicas=%d,isr=%d,led=%b".formatted(
                it.partition(),
                it.replicas().size(),
                it.isr().size(),
                it.isr().contains(it.leader())));
    }

    private Void growTopic(String name, int total) throws Exception {
        return admin.createPartitions(Map.of(name, NewPartitions.increaseTo(total))).all().get();
    }

    /** TOPIC:name, GROUP:id, BROKER:id, or BROKER: for the cluster's defaults. */
    private ConfigResource resource() {
        var parts = words.pop().split(":", -1);
        return new ConfigResource(ConfigResource.Type.valueOf(parts[0]), parts[1]);
    }

    private String describeConfig(ConfigResource resource, String name) throws Exception {
        var options = new DescribeConfigsOptions().includeSynonyms(true);
        var config = admin.describeConfigs(List.of(resource), options).all().get().get(resource);
        var entry = config.get(name);
        if (entry == null) {
            return "absent";
        }
        var synonyms = entry.synonyms().stream()
                .map(it -> it.source() + ":" + it.name() + "=" + it.value())
                .collect(joining(" "));
        var access = entry.isReadOnly() ? "read-only" : "dynamic";
        return "%s %s %s %s [%s]".formatted(
                entry.value(), entry.type(), access, entry.source(), synonyms);
    }

    private Void alterConfig(ConfigResource resource, String operation, String name, String value)
            throws Exception {
        var type = AlterConfigOp.OpType.valueOf(operation);
        var change = new AlterConfigOp(new ConfigEntry(name, value), type);
        return admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
    }

    private String describeCluster() throws Exception {
        var cluster = admin.describeCluster();
        var nodes = cluster.nodes().get();
        return "%s controller-is-listed=%b %s".formatted(
                cluster.clusterId().get(),
                nodes.contains(cluster.controller().get()),
                sorted(nodes, it -> it.id() + "@" + it.host() + ":" + it.port() + "/" + it.rack()));
    }

    private String describeQuorum() throws Exception {
        var quorum = admin.describeMetadataQuorum().quorumInfo().get();
        return "leader=%d has-committed=%b voters=[%s] observers=[%s]".formatted(
                quorum.leaderId(),
                quorum.highWatermark() > 0,
                sorted(quorum.voters(), it -> it.replicaId()),
                sorted(quorum.observers(), it -> it.replicaId()));
    }

    private String listOffset(TopicPartition partition, String which) throws Exception {
        var spec = switch (which) {
            case "earliest" -> OffsetSpec.earliest();
            case "earliest-local" -> OffsetSpec.earliestLocal();
            case "latest" -> OffsetSpec.latest();
            case "latest-tiered" -> OffsetSpec.latestTiered();
            case "earliest-pending-upload" -> OffsetSpec.earliestPendingUpload();
            case "max-timestamp" -> OffsetSpec.maxTimestamp();
            default -> OffsetSpec.forTimestamp(Long.parseLong(which));
        };
        var found = admin.listOffsets(Map.of(partition, spec)).partitionResult(partition).get();
        return found.offset() + " " + found.timestamp();
    }

    private long deleteRecords(TopicPartition partition, long offset) throws Exception {
        var deleted = admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(offset)));
        return deleted.lowWatermarks().get(partition).get().lowWatermark();
    }

    /** Asks the leader, unless a broker is given. */
    private String describeProducers(TopicPartition partition, String broker) throws Exception {
        var options = new DescribeProducersOptions();
        if (broker != null) {
            options.brokerId(Integer.parseInt(broker));
        }
        var state = admin.describeProducers(List.of(partition), options).partitionResult(partition);
        var format = "%d:epoch=%d,sequence=%d,at=%d,in-transaction=%b";
        return sorted(state.get().activeProducers(), it -> format.formatted(
                it.producerId(),
                it.producerEpoch(),
                it.lastSequence(),
                it.lastTimestamp(),
                it.currentTransactionStartOffset().isPresent()));
    }

    private String describeLogDirs(int broker, String topic) throws Exception {
        var dirs = admin.describeLogDirs(List.of(broker)).allDescriptions().get().get(broker);
        return sorted(dirs.entrySet(), entry -> {
            var dir = entry.getValue();
            var usable = dir.usableBytes().orElse(0);
            var replicas = dir.replicaInfos().entrySet().stream()
                    .filter(it -> it.getKey().topic().equals(topic))
                    .toList();
            return "%s has-room=%b %s".formatted(
                    entry.getKey(),
                    dir.error() == null && usable > 0 && usable <= dir.totalBytes().orElse(0),
                    sorted(replicas, it -> "%s:size=%d,lag=%d".formatted(
                            it.getKey(), it.getValue().size(), it.getValue().offsetLag())));
        });
    }

    private String replicaDir(int broker, String topic) throws Exception {
        var replica = new TopicPartitionReplica(topic, 0, broker);
        var dirs = admin.describeReplicaLogDirs(List.of(replica)).all().get();
        return dirs.get(replica).getCurrentReplicaLogDir();
    }

    private String describeFeatures() throws Exception {
        var features = admin.describeFeatures().featureMetadata().get();
        var levels = sorted(features.supportedFeatures().entrySet(), it -> "%s=%d(%d..%d)".formatted(
                it.getKey(),
                features.finalizedFeatures().get(it.getKey()).maxVersionLevel(),
                it.getValue().minVersion(),
                it.getValue().maxVersion()));
        return levels + " has-epoch=" + features.finalizedFeaturesEpoch().isPresent();
    }

    /** The type of the update follows, and then perhaps "dry-run". */
    private Void updateFeature(String name, short level) throws Exception {
        var update = new FeatureUpdate(level, FeatureUpdate.UpgradeType.valueOf(words.pop()));
        var options = new UpdateFeaturesOptions().validateOnly(words.contains("dry-run"));
        return admin.updateFeatures(Map.of(name, update), options).all().get();
    }

    /** In every partition, unless a topic is named. Gives each partition, or else its error. */
    private String elect(ElectionType type) throws Exception {
        var wanted = words.isEmpty() ? null : Set.of(partition());
        var outcomes = admin.electLeaders(type, wanted).partitions().get();
        return sorted(outcomes.entrySet(), it -> it.getValue()
                .map(error -> error.getClass().getSimpleName())
                .orElse(it.getKey().toString()));
    }

    private Void reassign(TopicPartition partition, int broker) throws Exception {
        var target = Optional.of(new NewPartitionReassignment(List.of(broker)));
        return admin.alterPartitionReassignments(Map.of(partition, target)).all().get();
    }

    private String listResources() throws Exception {
        var types = Set.copyOf(words.stream().map(ConfigResource.Type::valueOf).toList());
        var found = admin.listConfigResources(types, new ListConfigResourcesOptions()).all().get();
        return sorted(found, it -> it.type() + ":" + it.name());
    }

    private Object describeQuotas() throws Exception {
        var types = words.stream().map(ClientQuotaFilterComponent::ofEntityType).toList();
        return admin.describeClientQuotas(ClientQuotaFilter.contains(types)).entities().get();
    }

    private Void setQuota(String user) throws Exception {
        var entity = new ClientQuotaEntity(Map.of(ClientQuotaEntity.USER, user));
        var rate = new ClientQuotaAlteration.Op("producer_byte_rate", 1000.0);
        var change = new ClientQuotaAlteration(entity, List.of(rate));
        return admin.alterClientQuotas(List.of(change)).all().get();
    }

    private Object describeUser(String user) throws Exception {
        var found = admin.describeUserScramCredentials(List.of(user)).description(user).get();
        return sorted(found.credentialInfos(), it -> it.mechanism() + ":" + it.iterations());
    }

    private Void setUser(String user) throws Exception {
        var kind = new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 8192);
        var change = new UserScramCredentialUpsertion(user, kind, user + "-secret");
        return admin.alterUserScramCredentials(List.of(change)).all().get();
    }

    private Void deleteUser(String user) throws Exception {
        var deletion = new UserScramCredentialDeletion(user, ScramMechanism.SCRAM_SHA_256);
        return admin.alterUserScramCredentials(List.of(deletion)).all().get();
    }

    private Void createAcl(String principal) throws Exception {
        var topics = new ResourcePattern(ResourceType.TOPIC, "*", PatternType.LITERAL);
        var entry = new AccessControlEntry(principal, "*", AclOperation.READ, AclPermissionType.ALLOW);
        return admin.createAcls(List.of(new AclBinding(topics, entry))).all().get();
    }

    private String listGroups() throws Exception {
        return sorted(admin.listGroups().all().get(), it -> "%s:%s:%s:%s".formatted(
                it.groupId(), it.type().orElse(null), it.protocol(), it.groupState().orElse(null)));
    }

    private String describeGroup(String id) throws Exception {
        var group = admin.describeConsumerGroups(List.of(id)).all().get().get(id);
        var members = sorted(group.members(), it -> "%s%s:%s".formatted(
                it.clientId(), it.host(), sorted(it.assignment().topicPartitions(), held -> held)));
        return "%s assignor=%s [%s]".formatted(
                group.groupState(), group.partitionAssignor(), members);
    }

    private String groupOffsets(String id) throws Exception {
        var offsets = admin.listConsumerGroupOffsets(id).partitionsToOffsetAndMetadata().get();
        return sorted(offsets.entrySet(), it -> it.getKey() + "=" + it.getValue().offset());
    }

    private static <T> String sorted(Collection<T> items, Function<T, Object> show) {
        return items.stream().map(show).map(Object::toString).sorted().collect(joining(" "));
    }
}
