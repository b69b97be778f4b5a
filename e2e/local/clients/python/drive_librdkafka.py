"""librdkafka, through confluent-kafka. See driver.py for the commands."""

from contextlib import closing

import driver
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition


def produce(topic, settings):
    producer, errors = Producer(settings), []
    transactional = "transactional.id" in settings
    if transactional:
        producer.init_transactions()
        producer.begin_transaction()
    for key, value, headers in driver.input_records():
        producer.produce(
            topic, value, key, headers=headers, on_delivery=lambda error, _: errors.append(error)
        )
    producer.flush()
    for error in filter(None, errors):
        raise KafkaException(error)
    if transactional:
        producer.commit_transaction()


def show_next(consumer):
    while (record := consumer.poll(0.1)) is None:
        pass
    if record.error():
        raise KafkaException(record.error())
    _, timestamp = record.timestamp()
    place = record.partition(), record.offset(), timestamp
    driver.show_record(*place, record.key(), record.value(), record.headers())
    return record


def consume(topic, settings, count):
    with closing(Consumer({**settings, "enable.auto.commit": False})) as consumer:
        consumer.subscribe([topic])
        for _ in range(count):
            record = show_next(consumer)
            offset = record.offset() + 1
            position = TopicPartition(topic, record.partition(), offset, driver.commit_note(offset))
            consumer.commit(offsets=[position], asynchronous=False)


def seek(topic, settings, timestamp, count):
    # It wants a group id even when it joins no group.
    with closing(
        Consumer({**settings, "group.id": topic, "enable.auto.commit": False})
    ) as consumer:
        consumer.assign(consumer.offsets_for_times([TopicPartition(topic, 0, timestamp)]))
        for _ in range(count):
            show_next(consumer)


def committed(topic, settings):
    with closing(Consumer(settings)) as consumer:
        [position] = consumer.committed([TopicPartition(topic, 0)])
        driver.show(position.offset, position.metadata)


if __name__ == "__main__":
    command, topic, numbers, settings = driver.arguments()
    globals()[command](topic, settings, *numbers)
