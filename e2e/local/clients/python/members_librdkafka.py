"""Members of a group, each a librdkafka consumer on a thread. Members.java does the same.

Commands, one on each line of input:

  start NAME HOW TOPICS SETTING=VALUE...    HOW is subscribe, match (a regex) or assign
  stop NAME                                 close the consumer
  stall NAME read|revoked                   stand still after the next such event
  resume NAME

Each line of output is a member's name and an event. A partition is written TOPIC:INDEX.

  assigned|revoked|lost PARTITION...
  read PARTITION OFFSET
  committed PARTITION OFFSET                with the member's name as metadata
  refused WHY                               a commit, which is retried while the partition is held
  armed, stalled, stopping, stopped
  warned WHY, failed WHY                    an error that the consumer survives, or does not

A member commits each record after reading it, unless it has the setting commits=false. All members
share one output, so its order is the order of events.
"""

import sys
import threading
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

OUTPUT = threading.Lock()


def label(topic, index):
    return f"{topic}:{index}"


class Member(threading.Thread):
    def __init__(self, name, how, topics, *settings):
        super().__init__(name=name, daemon=True)
        self.how, self.topics = how, topics
        self.settings = dict(setting.split("=", 1) for setting in settings)
        self.commits = self.settings.pop("commits", "true") == "true"
        self.uncommitted = {}
        self.stall_after = None
        self.resumed, self.stopping = threading.Event(), threading.Event()

    def say(self, event, *details):
        with OUTPUT:
            print(self.name, event, *details, flush=True)
        if event == self.stall_after:
            self.stall_after = None
            self.say("stalled")
            self.resumed.wait()

    def run(self):
        try:
            with closing(Consumer(self.settings)) as consumer:
                self.subscribe(consumer)
                while not self.stopping.is_set():
                    self.poll(consumer)
                    self.commit(consumer)
                self.say("stopping")
            self.say("stopped")
        except KafkaException as error:
            self.say("failed", repr(error))

    def subscribe(self, consumer):
        if self.how == "assign":
            topic, index = self.topics.split(":")
            consumer.assign([TopicPartition(topic, int(index))])
            return
        consumer.subscribe(
            [f"^{self.topics}"] if self.how == "match" else self.topics.split(","),
            on_assign=lambda _, partitions: self.changed("assigned", partitions),
            on_revoke=lambda _, partitions: self.changed("revoked", partitions),
            on_lost=lambda _, partitions: self.changed("lost", partitions),
        )

    def changed(self, event, partitions):
        labels = [label(it.topic, it.partition) for it in partitions]
        for partition in labels:
            self.uncommitted.pop(partition, None)
        if labels:
            self.say(event, *labels)

    def poll(self, consumer):
        if (record := consumer.poll(0.1)) is None:
            return
        if error := record.error():
            if error.fatal() or error.code() == KafkaError._FATAL:
                raise KafkaException(error)
            self.say("warned", error)
            return
        topic, index, offset = record.topic(), record.partition(), record.offset()
        self.say("read", label(topic, index), offset)
        if self.commits:
            position = TopicPartition(topic, index, offset + 1, self.name, record.leader_epoch())
            self.uncommitted[label(topic, index)] = position

    def commit(self, consumer):
        if not self.uncommitted:
            return
        try:
            results = consumer.commit(offsets=list(self.uncommitted.values()), asynchronous=False)
        except KafkaException as error:
            self.say("refused", error)
            return
        for result in results:
            partition = label(result.topic, result.partition)
            if result.error:
                self.say("refused", result.error)
            else:
                self.say("committed", partition, self.uncommitted.pop(partition).offset)


def main():
    members = {}
    for line in sys.stdin:
        match line.split():
            case ["start", name, *rest]:
                members[name] = Member(name, *rest)
                members[name].start()
            case ["stop", name]:
                members[name].stopping.set()
            case ["stall", name, event]:
                members[name].stall_after = event
                members[name].say("armed")
            case ["resume", name]:
                members[name].resumed.set()
            case _:
                raise ValueError(line)


if __name__ == "__main__":
    main()
