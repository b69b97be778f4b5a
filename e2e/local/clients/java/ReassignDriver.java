import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.AlterPartitionReassignmentsOptions;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionReplica;
import org.apache.kafka.common.config.ConfigResource;

/**
 * The admin calls of kafka-reassign-partitions, in its order, for a file with one partition. The
 * arguments are the brokers, the topic, and the replicas that its partition 0 is to have. It answers
 * each line of input with one line: the result, or the name of the exception.
 */
public final class ReassignDriver {
    private static final String LEADER_REPLICAS = "leader.replication.throttled.replicas";
    private static final String FOLLOWER_REPLICAS = "follower.replication.throttled.replicas";
    private static final String LEADER_RATE = "leader.replication.throttled.rate";
    private static final String FOLLOWER_RATE = "follower.replication.throttled.rate";
    private static final String DIR_RATE = "replica.alter.log.dirs.io.max.bytes.per.second";

    private final Admin admin;
    private final TopicPartition partition;
    private final ConfigResource topic;
    private final List<Integer> target;

    private ReassignDriver(Admin admin, String name, String replicas) {
        this.admin = admin;
        partition = new TopicPartition(name, 0);
        topic = new ConfigResource(ConfigResource.Type.TOPIC, name);
        target = Stream.of(replicas.split(",")).map(Integer::valueOf).toList();
    }

    public static void main(String[] arguments) throws Exception {
        try (var admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            var driver = new ReassignDriver(admin, arguments[1], arguments[2]);
            var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                try {
                    System.out.println(driver.run(List.of(line.split(" "))));
                } catch (ExecutionException failure) {
                    System.err.println(line + ": " + failure.getCause());
                    System.out.println(failure.getCause().getClass().getSimpleName());
                }
            }
        }
    }

    private String run(List<String> words) throws Exception {
        return switch (words.get(0)) {
            case "--execute" -> execute(words.get(2), words.contains("--additional"));
            case "--list" -> list();
            case "--cancel" -> cancel();
            case "--verify" -> verify();
            default -> throw new IllegalArgumentException(words.get(0));
        };
    }

    private String execute(String rate, boolean isAdditional) throws Exception {
        var moves = admin.listPartitionReassignments().reassignments().get();
        if (!moves.isEmpty() && !isAdditional) {
            return "another is under way";
        }
        if (!liveBrokers().containsAll(target)) {
            return "unknown broker";
        }
        var sources = new TreeSet<>(replicas());
        // For the rollback file.
        var located = sources.stream().map(id -> new TopicPartitionReplica(topic.name(), 0, id));
        admin.describeReplicaLogDirs(located.toList()).all().get();

        if (moves.containsKey(partition)) {
            sources.removeAll(moves.get(partition).addingReplicas());
        }
        var destinations = new TreeSet<>(target);
        destinations.removeAll(sources);
        alter(List.of(topic), List.of(
                set(LEADER_REPLICAS, listed(sources)), set(FOLLOWER_REPLICAS, listed(destinations))));
        sources.addAll(destinations);
        alter(brokers(sources), List.of(set(LEADER_RATE, rate), set(FOLLOWER_RATE, rate)));

        var move = Optional.of(new NewPartitionReassignment(target));
        var options = new AlterPartitionReassignmentsOptions().allowReplicationFactorChange(true);
        admin.alterPartitionReassignments(Map.of(partition, move), options).all().get();
        return "started";
    }

    private String list() throws Exception {
        var moves = admin.listPartitionReassignments().reassignments().get().entrySet().stream();
        return moves.map(it -> "%s replicas=%s adding=%s removing=%s".formatted(
                        it.getKey(),
                        it.getValue().replicas(),
                        it.getValue().addingReplicas(),
                        it.getValue().removingReplicas()))
                .collect(joining(" "));
    }

    private String cancel() throws Exception {
        var moves = admin.listPartitionReassignments(Set.of(partition)).reassignments().get();
        if (!moves.isEmpty()) {
            admin.alterPartitionReassignments(Map.of(partition, Optional.empty())).all().get();
        }
        admin.describeReplicaLogDirs(Set.of()).all().get();
        clearThrottles();
        return moves.isEmpty() ? "none is under way" : "cancelled";
    }

    private String verify() throws Exception {
        var moves = admin.listPartitionReassignments().reassignments().get();
        var replicas = moves.containsKey(partition) ? null : replicas();
        admin.describeReplicaLogDirs(Set.of()).all().get();
        if (moves.isEmpty()) {
            clearThrottles();
        }
        return replicas == null ? "in progress" : "at " + replicas;
    }

    private void clearThrottles() throws Exception {
        var ids = liveBrokers();
        ids.addAll(target);
        alter(brokers(ids), deletions(LEADER_RATE, FOLLOWER_RATE, DIR_RATE));
        alter(List.of(topic), deletions(LEADER_REPLICAS, FOLLOWER_REPLICAS));
    }

    private Set<Integer> liveBrokers() throws Exception {
        return new TreeSet<>(admin.describeCluster().nodes().get().stream().map(Node::id).toList());
    }

    private List<Integer> replicas() throws Exception {
        var described = admin.describeTopics(Set.of(topic.name())).allTopicNames().get();
        var first = described.get(topic.name()).partitions().get(0);
        return first.replicas().stream().map(Node::id).toList();
    }

    private void alter(List<ConfigResource> resources, List<AlterConfigOp> changes)
            throws Exception {
        var all = new HashMap<ConfigResource, Collection<AlterConfigOp>>();
        resources.forEach(resource -> all.put(resource, changes));
        admin.incrementalAlterConfigs(all).all().get();
    }

    private static List<ConfigResource> brokers(Set<Integer> ids) {
        var type = ConfigResource.Type.BROKER;
        return ids.stream().map(id -> new ConfigResource(type, id.toString())).toList();
    }

    private static String listed(Set<Integer> brokers) {
        return brokers.stream().map(id -> "0:" + id).collect(joining(","));
    }

    private static AlterConfigOp set(String name, String value) {
        return new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET);
    }

    private static List<AlterConfigOp> deletions(String... names) {
        var changes = new ArrayList<AlterConfigOp>();
        for (var name : names) {
            changes.add(new AlterConfigOp(new ConfigEntry(name, null), AlterConfigOp.OpType.DELETE));
        }
        return changes;
    }
}
