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
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.DescribeConfigsOptions;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;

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
            case "list-offset" -> listOffset(new TopicPartition(words.pop(), 0), words.pop());
            case "list-groups" -> listGroups();
            case "describe-group" -> describeGroup(words.pop());
            case "group-offsets" -> groupOffsets(words.pop());
            case "delete-group" -> admin.deleteConsumerGroups(words).all().get();
            default -> throw new IllegalArgumentException(command);
        };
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

    /** TOPIC:name, BROKER:id, or BROKER: for the cluster's defaults. */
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
            case "max-timestamp" -> OffsetSpec.maxTimestamp();
            default -> OffsetSpec.forTimestamp(Long.parseLong(which));
        };
        var found = admin.listOffsets(Map.of(partition, spec)).partitionResult(partition).get();
        return found.offset() + " " + found.timestamp();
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
