"""The command line that every client's driver shares, the Java one included.

  produce TOPIC                 write the records on standard input, in a transaction if
                                transactional.id is set
  consume TOPIC COUNT           print COUNT records as a group member, and commit each offset N
                                with the metadata "next is N"
  seek TOPIC TIMESTAMP COUNT    print COUNT records of partition 0, from that time on
  committed TOPIC               print the group's offset and metadata for partition 0

Settings follow as NAME=VALUE, under the Java client's names. A record is a line of fields between
tabs: key, value, then each header's key and value. Partition, offset and timestamp come first in
the output. A tilde stands for null.
"""

import sys

NULL = "~"


def arguments():
    """The command, the topic, the numbers and the settings."""
    command, topic, *rest = sys.argv[1:]
    numbers = [int(word) for word in rest if "=" not in word]
    settings = dict(word.split("=", 1) for word in rest if "=" in word)
    return command, topic, numbers, settings


def keywords(settings):
    """Settings as kafka-python and aiokafka take them."""

    def typed(value):
        if value in ("true", "false"):
            return value == "true"
        return int(value) if value.isdigit() else value

    return {name.replace(".", "_"): typed(value) for name, value in settings.items()}


def input_records():
    for line in sys.stdin:
        fields = line.removesuffix("\n").split("\t")
        key, value, *rest = [None if field == NULL else field.encode() for field in fields]
        pairs = zip(rest[::2], rest[1::2], strict=True)
        yield key, value, [(name.decode(), content) for name, content in pairs]


def show(*fields):
    def text(field):
        if field is None:
            return NULL
        return field.decode() if isinstance(field, bytes) else str(field)

    print(*map(text, fields), sep="\t", flush=True)


def show_record(partition, offset, timestamp, key, value, headers):
    flat_headers = [field for header in headers or [] for field in header]
    show(partition, offset, timestamp, key, value, *flat_headers)


def commit_note(offset):
    return f"next is {offset}"
