"""Writing an app's log by hand, and reading it through its source."""

import json

from chronicle.sources.registry import source
from support.readings import read_units


class Readings:
    def __init__(self, name, units):
        self.conversations, self.problems = read_units(source(name), units)

    @property
    def only(self):
        assert (len(self.conversations), self.problems) == (1, [])
        return self.conversations[0]


def found(name, *folders):
    """Read what the source finds in these folders, or in its own."""
    return Readings(name, source(name).find(folders or source(name).folders()))


def claimed(name, path):
    return Readings(name, source(name).detect(path))


def texts(conversation, kind="text", aside=None):
    return [message.text for message in conversation.messages if (message.kind, message.aside) == (kind, aside)]


def as_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
