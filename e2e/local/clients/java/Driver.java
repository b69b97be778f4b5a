import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The Java producer and consumer. See ../python/driver.py for the commands. */
public final class Driver {
    private static final String NULL = "~";

    private final String topic;
    private final Map<String, Object> settings = new HashMap<>();
    private final List<Long> numbers = new ArrayList<>();

    private Driver(String[] arguments) {
        topic = arguments[1];
        for (var word : Arrays.copyOfRange(arguments, 2, arguments.length)) {
            var parts = word.split("=", 2);
            if (parts.length == 2) {
                settings.put(parts[0], parts[1]);
            } else {
                numbers.add(Long.parseLong(word));
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        var driver = new Driver(arguments);
        switch (arguments[0]) {
            case "produce" -> driver.produce();
            case "consume" -> driver.consume(driver.numbers.get(0));
            case "seek" -> driver.seek(driver.numbers.get(0), driver.numbers.get(1));
            case "committed" -> driver.committed();
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    private void produce() throws Exception {
        var transactional = settings.containsKey("transactional.id");
        var strings = new StringSerializer();
        try (var producer = new KafkaProducer<>(settings, strings, strings)) {
            if (transactional) {
                producer.initTransactions();
                producer.beginTransaction();
            }
            var sent = new ArrayList<Future<?>>();
            var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            input.lines().forEach(line -> sent.add(producer.send(parse(line))));
            for (var delivery : sent) {
                delivery.get();
            }
            if (transactional) {
                producer.commitTransaction();
            }
        }
    }

    private void consume(long count) {
        try (var consumer = consumer()) {
            consumer.subscribe(List.of(topic));
            for (long read = 0; read < count; read++) {
                var record = showNext(consumer);
                var next = record.offset() + 1;
                var position = new OffsetAndMetadata(next, record.leaderEpoch(), "next is " + next);
                var partition = new TopicPartition(topic, record.partition());
                consumer.commitSync(Map.of(partition, position));
            }
        }
    }

    private void seek(long timestamp, long count) {
        try (var consumer = consumer()) {
            var partition = new TopicPartition(topic, 0);
            consumer.assign(List.of(partition));
            var found = consumer.offsetsForTimes(Map.of(partition, timestamp));
            consumer.seek(partition, found.get(partition).offset());
            for (long read = 0; read < count; read++) {
                showNext(consumer);
            }
        }
    }

    private void committed() {
        try (var consumer = consumer()) {
            var partition = new TopicPartition(topic, 0);
            var position = consumer.committed(Set.of(partition)).get(partition);
            System.out.println(position.offset() + "\t" + position.metadata());
        }
    }

    private KafkaConsumer<String, String> consumer() {
        settings.put("enable.auto.commit", false);
        settings.put("max.poll.records", 1);
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    private ProducerRecord<String, String> parse(String line) {
        var fields = line.split("\t", -1);
        Arrays.setAll(fields, i -> fields[i].equals(NULL) ? null : fields[i]);
        var record = new ProducerRecord<>(topic, fields[0], fields[1]);
        for (int i = 2; i < fields.length; i += 2) {
            var value = fields[i + 1];
            record.headers().add(fields[i], value == null ? null : value.getBytes(UTF_8));
        }
        return record;
    }

    private static ConsumerRecord<String, String> showNext(KafkaConsumer<String, String> consumer) {
        while (true) {
            for (var record : consumer.poll(Duration.ofMillis(100))) {
                var line = new StringJoiner("\t");
                line.add(record.partition() + "\t" + record.offset() + "\t" + record.timestamp());
                line.add(record.key() == null ? NULL : record.key());
                line.add(record.value() == null ? NULL : record.value());
                for (var header : record.headers()) {
                    line.add(header.key());
                    line.add(header.value() == null ? NULL : new String(header.value(), UTF_8));
                }
                System.out.println(line);
                return record;
            }
        }
    }
}
