"""kafka-python. See driver.py for the commands."""

from contextlib import closing
from itertools import islice

import driver
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition


def produce(topic, settings):
    with closing(KafkaProducer(**settings)) as producer:
        transactional = "transactional_id" in settings
        if transactional:
            producer.init_transactions()
            producer.begin_transaction()
        records = driver.input_records()
        for sent in [producer.send(topic, value, key, headers) for key, value, headers in records]:
            sent.get()
        if transactional:
            producer.commit_transaction()


def show(record):
    place = record.partition, record.offset, record.timestamp
    driver.show_record(*place, record.key, record.value, record.headers)


def consume(topic, settings, count):
    with KafkaConsumer(topic, enable_auto_commit=False, **settings) as consumer:
        for record in islice(consumer, count):
            show(record)
            offset = record.offset + 1
            position = OffsetAndMetadata(offset, driver.commit_note(offset))
            consumer.commit({TopicPartition(topic, record.partition): position})


def seek(topic, settings, timestamp, count):
    with KafkaConsumer(**settings) as consumer:
        partition = TopicPartition(topic, 0)
        consumer.assign([partition])
        found = consumer.offsets_for_times({partition: timestamp})
        consumer.seek(partition, found[partition].offset)
        for record in islice(consumer, count):
            show(record)


def committed(topic, settings):
    with KafkaConsumer(enable_auto_commit=False, **settings) as consumer:
        position = consumer.committed(TopicPartition(topic, 0), metadata=True)
        driver.show(position.offset, position.metadata)


if __name__ == "__main__":
    command, topic, numbers, settings = driver.arguments()
    globals()[command](topic, driver.keywords(settings), *numbers)
