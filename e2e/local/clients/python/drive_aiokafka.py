"""aiokafka. See driver.py for the commands."""

import asyncio
from contextlib import nullcontext

import driver
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient


async def produce(topic, settings):
    if "batch_size" in settings:
        settings["max_batch_size"] = settings.pop("batch_size")
    async with (
        AIOKafkaProducer(**settings) as producer,
        producer.transaction() if "transactional_id" in settings else nullcontext(),
    ):
        sent = [
            await producer.send(topic, value, key, headers=headers)
            for key, value, headers in driver.input_records()
        ]
        await asyncio.gather(*sent)


async def show_next(consumer):
    record = await consumer.getone()
    place = record.partition, record.offset, record.timestamp
    driver.show_record(*place, record.key, record.value, record.headers)
    return record


async def consume(topic, settings, count):
    async with AIOKafkaConsumer(topic, enable_auto_commit=False, **settings) as consumer:
        for _ in range(count):
            record = await show_next(consumer)
            offset = record.offset + 1
            position = offset, driver.commit_note(offset)
            await consumer.commit({TopicPartition(topic, record.partition): position})


async def seek(topic, settings, timestamp, count):
    async with AIOKafkaConsumer(**settings) as consumer:
        partition = TopicPartition(topic, 0)
        consumer.assign([partition])
        found = await consumer.offsets_for_times({partition: timestamp})
        consumer.seek(partition, found[partition].offset)
        for _ in range(count):
            await show_next(consumer)


async def committed(topic, settings):
    # Its consumer tells the offset alone.
    group = settings.pop("group_id")
    admin = AIOKafkaAdminClient(**settings)
    await admin.start()
    position = (await admin.list_consumer_group_offsets(group))[TopicPartition(topic, 0)]
    driver.show(position.offset, position.metadata)
    await admin.close()


if __name__ == "__main__":
    command, topic, numbers, settings = driver.arguments()
    asyncio.run(globals()[command](topic, driver.keywords(settings), *numbers))
