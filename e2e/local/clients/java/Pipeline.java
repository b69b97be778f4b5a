import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Consume, transform, produce. See ../python/pipeline.py for what it does. */
public final class Pipeline {
    public static void main(String[] arguments) {
        var common = Map.<String, Object>of("bootstrap.servers", arguments[0]);
        var reading = new HashMap<>(common);
        reading.putAll(Map.of(
                "group.id", "pipeline",
                "group.instance.id", "pipeline",
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false,
                "isolation.level", "read_committed",
                "max.poll.records", 5));
        var writing = new HashMap<>(common);
        writing.put("transactional.id", "pipeline");
        while (true) {
            try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
                    var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
                producer.initTransactions();
                consumer.subscribe(List.of("input"));
                run(consumer, producer);
            } catch (KafkaException error) {
                error.printStackTrace();
            }
        }
    }

    private static void run(KafkaConsumer<String, String> consumer, KafkaProducer<String, String> producer) {
        for (var number = 1; ; ) {
            var records = consumer.poll(Duration.ofSeconds(1));
            if (records.isEmpty()) {
                continue;
            }
            producer.beginTransaction();
            for (var record : records) {
                producer.send(new ProducerRecord<>("output", record.key(), record.value().toUpperCase()));
            }
            producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
            producer.flush();
            System.out.println("open");
            if (number++ % 4 == 0) {
                producer.abortTransaction();
                records.partitions().forEach(it -> consumer.seek(it, records.records(it).get(0).offset()));
            } else {
                producer.commitTransaction();
            }
        }
    }
}
