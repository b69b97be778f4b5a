import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Members of a group, each a Java consumer on a thread. See ../python/members_librdkafka.py for
 * the commands and the events.
 */
public final class Members {
    public static void main(String[] arguments) throws Exception {
        var members = new HashMap<String, Member>();
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            var words = List.of(line.split(" "));
            var name = words.get(1);
            switch (words.get(0)) {
                case "start" -> {
                    var settings = words.subList(4, words.size());
                    members.put(name, new Member(name, words.get(2), words.get(3), settings));
                    members.get(name).start();
                }
                case "stop" -> members.get(name).stopping = true;
                case "stall" -> {
                    members.get(name).stallAfter = words.get(2);
                    members.get(name).say("armed", "");
                }
                case "resume" -> members.get(name).resumed.release();
                default -> throw new IllegalArgumentException(line);
            }
        }
    }

    private static final class Member extends Thread implements ConsumerRebalanceListener {
        private final String how;
        private final String topics;
        private final boolean commits;
        private final Map<String, Object> settings = new HashMap<>();
        private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();
        private final Semaphore resumed = new Semaphore(0);
        private volatile String stallAfter;
        private volatile boolean stopping;

        Member(String name, String how, String topics, List<String> words) {
            super(name);
            setDaemon(true);
            this.how = how;
            this.topics = topics;
            words.forEach(word -> settings.put(word.split("=", 2)[0], word.split("=", 2)[1]));
            commits = !"false".equals(settings.remove("commits"));
        }

        @Override
        public void run() {
            var strings = new StringDeserializer();
            try (var consumer = new KafkaConsumer<>(settings, strings, strings)) {
                subscribe(consumer);
                while (!stopping) {
                    poll(consumer);
                    commit(consumer);
                }
                say("stopping", "");
            } catch (RuntimeException error) {
                error.printStackTrace();
                say("failed", error);
                return;
            }
            say("stopped", "");
        }

        private void subscribe(Consumer<String, String> consumer) {
            switch (how) {
                case "subscribe" -> consumer.subscribe(List.of(topics.split(",")), this);
                case "match" -> consumer.subscribe(new SubscriptionPattern(topics), this);
                case "assign" -> {
                    var parts = topics.split(":");
                    var partition = new TopicPartition(parts[0], Integer.parseInt(parts[1]));
                    consumer.assign(List.of(partition));
                }
                default -> throw new IllegalArgumentException(how);
            }
        }

        private void poll(Consumer<String, String> consumer) {
            for (var record : consumer.poll(Duration.ofMillis(100))) {
                var partition = new TopicPartition(record.topic(), record.partition());
                say("read", label(partition) + " " + record.offset());
                if (commits) {
                    var next = record.offset() + 1;
                    var position = new OffsetAndMetadata(next, record.leaderEpoch(), getName());
                    uncommitted.put(partition, position);
                }
            }
        }

        private void commit(Consumer<String, String> consumer) {
            if (uncommitted.isEmpty()) {
                return;
            }
            try {
                consumer.commitSync(Map.copyOf(uncommitted));
            } catch (KafkaException error) {
                say("refused", error);
                return;
            }
            uncommitted.forEach((it, next) -> say("committed", label(it) + " " + next.offset()));
            uncommitted.clear();
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            changed("assigned", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            changed("revoked", partitions);
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            changed("lost", partitions);
        }

        private void changed(String event, Collection<TopicPartition> partitions) {
            partitions.forEach(uncommitted::remove);
            if (!partitions.isEmpty()) {
                say(event, partitions.stream().map(Member::label).collect(joining(" ")));
            }
        }

        private void say(String event, Object details) {
            System.out.println((getName() + " " + event + " " + details).strip());
            if (event.equals(stallAfter)) {
                stallAfter = null;
                say("stalled", "");
                resumed.acquireUninterruptibly();
            }
        }

        private static String label(TopicPartition partition) {
            return partition.topic() + ":" + partition.partition();
        }
    }
}
