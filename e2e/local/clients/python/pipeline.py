"""Copies the topic `input` to `output` in capitals, in transactions, until it is killed.

The one argument is the bootstrap address. It prints a line whenever a transaction has all its
writes and has yet to end, aborts every fourth, and starts again after any error.
"""

import itertools
import os
import sys
import traceback
from threading import Timer

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

# Whatever its timeout, send_offsets_to_transaction can wait for ever for a group's coordinator that
# librdkafka has cached and that has since left the metadata. It then sends no further request.
PATIENCE_SECONDS = 10
READING = {
    "group.id": "pipeline",
    "group.instance.id": "pipeline",
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    "isolation.level": "read_committed",
}


def start_again():
    os.execv(sys.executable, sys.orig_argv)


def run(consumer, producer):
    numbers = itertools.count(1)
    while True:
        records = [record for record in consumer.consume(5, 0.2) if not record.error()]
        if not records:
            continue
        producer.begin_transaction()
        for record in records:
            producer.produce("output", record.value().upper(), record.key())
        ends = {record.partition(): record.offset() + 1 for record in records}
        offsets = [TopicPartition("input", *end) for end in ends.items()]
        watchdog = Timer(PATIENCE_SECONDS, start_again)
        watchdog.start()
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        watchdog.cancel()
        producer.flush()
        print("open", flush=True)
        if next(numbers) % 4 == 0:
            producer.abort_transaction()
            starts = {record.partition(): record.offset() for record in reversed(records)}
            for start in starts.items():
                consumer.seek(TopicPartition("input", *start))
        else:
            producer.commit_transaction()


def main():
    common = {"bootstrap.servers": sys.argv[1]}
    consumer = Consumer(common | READING)
    producer = Producer(common | {"transactional.id": "pipeline"})
    try:
        producer.init_transactions()
        consumer.subscribe(["input"])
        run(consumer, producer)
    except KafkaException:
        traceback.print_exc()
        start_again()


main()
