import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListConsumerGroupsOptions;
import org.apache.kafka.clients.admin.ListGroupsOptions;
import org.apache.kafka.clients.admin.MemberAssignment;
import org.apache.kafka.clients.admin.MemberDescription;
import org.apache.kafka.clients.admin.MemberToRemove;
import org.apache.kafka.clients.admin.RemoveMembersFromConsumerGroupOptions;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.GroupType;
import org.apache.kafka.common.TopicPartition;

/**
 * The admin calls of kafka-consumer-groups and kafka-groups. The arguments are the brokers and a
 * group. It answers each line of input with one line: the result, "ok" if there is none, or the
 * name of the exception.
 */
public final class GroupAdminDriver {
    private static final String ANY = "*";

    private final Admin admin;
    private final String group;
    private final Deque<String> words;

    private GroupAdminDriver(Admin admin, String group, String line) {
        this.admin = admin;
        this.group = group;
        words = new ArrayDeque<>(List.of(line.split(" ")));
    }

    public static void main(String[] arguments) throws Exception {
        try (var admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            for (String line; (line = input.readLine()) != null; ) {
                try {
                    var result = new GroupAdminDriver(admin, arguments[1], line).run();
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
            case "list" -> list(filter(GroupType::parse), filter(GroupState::parse));
            case "list-consumers" ->
                listConsumers(filter(GroupType::parse), filter(GroupState::parse));
            case "describe" -> describe();
            case "describe-classic" -> describeClassic();
            case "offsets" -> offsets();
            case "alter-offset" -> alterOffset(partition());
            case "delete-offset" -> deleteOffset(partition());
            case "remove-instance" -> removeInstance(new MemberToRemove(words.pop()));
            case "delete" -> admin.deleteConsumerGroups(List.of(group)).all().get();
            default -> throw new IllegalArgumentException(command);
        };
    }

    private <T> Set<T> filter(Function<String, T> parse) {
        var word = words.pop();
        return word.equals(ANY) ? Set.of() : Set.of(parse.apply(word));
    }

    private TopicPartition partition() {
        var parts = words.pop().split(":");
        return new TopicPartition(parts[0], Integer.parseInt(parts[1]));
    }

    private String list(Set<GroupType> types, Set<GroupState> states) throws Exception {
        var options = new ListGroupsOptions().withTypes(types).inGroupStates(states);
        var listed = admin.listGroups(options).all().get().stream();
        return listed.filter(it -> it.groupId().equals(group))
                .map(it -> "%s %s protocol=%s".formatted(
                        it.type().get(), it.groupState().get(), it.protocol()))
                .collect(joining(","));
    }

    @SuppressWarnings("removal")
    private String listConsumers(Set<GroupType> types, Set<GroupState> states) throws Exception {
        var options = new ListConsumerGroupsOptions().withTypes(types).inGroupStates(states);
        var listed = admin.listConsumerGroups(options).all().get().stream();
        return listed.filter(it -> it.groupId().equals(group))
                .map(it -> "%s %s simple=%b".formatted(
                        it.type().get(), it.groupState().get(), it.isSimpleConsumerGroup()))
                .collect(joining(","));
    }

    private String describe() throws Exception {
        var found = admin.describeConsumerGroups(List.of(group)).all().get().get(group);
        return "%s %s assignor=%s [%s]".formatted(
                found.type(),
                found.groupState(),
                found.partitionAssignor(),
                sorted(found.members(), GroupAdminDriver::show));
    }

    private String describeClassic() throws Exception {
        var found = admin.describeClassicGroups(List.of(group)).all().get().get(group);
        return "%s %s assignor=%s [%s]".formatted(
                found.protocol(),
                found.state(),
                found.protocolData(),
                sorted(found.members(), GroupAdminDriver::show));
    }

    private String offsets() throws Exception {
        var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
        return sorted(offsets.entrySet(), it -> "%s=%d,%s,epoch=%s".formatted(
                it.getKey(),
                it.getValue().offset(),
                it.getValue().metadata(),
                it.getValue().leaderEpoch().orElse(null)));
    }

    /** Takes the offset, the metadata and the leader epoch. */
    private Void alterOffset(TopicPartition partition) throws Exception {
        var offset = Long.parseLong(words.pop());
        var metadata = words.pop();
        var epoch = Optional.of(Integer.parseInt(words.pop()));
        var offsets = Map.of(partition, new OffsetAndMetadata(offset, epoch, metadata));
        return admin.alterConsumerGroupOffsets(group, offsets).partitionResult(partition).get();
    }

    private Void deleteOffset(TopicPartition partition) throws Exception {
        var deleted = admin.deleteConsumerGroupOffsets(group, Set.of(partition));
        return deleted.partitionResult(partition).get();
    }

    private Void removeInstance(MemberToRemove member) throws Exception {
        var options = new RemoveMembersFromConsumerGroupOptions(List.of(member));
        return admin.removeMembersFromConsumerGroup(group, options).memberResult(member).get();
    }

    private static String show(MemberDescription member) {
        return "%s%s instance=%s holds=%s%s".formatted(
                member.clientId(),
                member.host(),
                member.groupInstanceId().orElse(null),
                show(member.assignment()),
                member.targetAssignment().map(it -> " target=" + show(it)).orElse(""));
    }

    private static String show(MemberAssignment assignment) {
        return sorted(assignment.topicPartitions(), it -> it);
    }

    private static <T> String sorted(Collection<T> items, Function<T, Object> show) {
        return items.stream().map(show).map(Object::toString).sorted().collect(joining(" "));
    }
}
