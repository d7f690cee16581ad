"""Running a source's parser directly, with no archive in between."""

import json

from chronicle.model import Conversation, Problem
from chronicle.sources import registry


def parse_items(source, items):
    """Return the conversations and the problems."""
    results = [result for item in items for result in ([item] if isinstance(item, Problem) else source.parse(item))]
    conversations = [result for result in results if isinstance(result, Conversation)]
    return conversations, [result for result in results if isinstance(result, Problem)]


def parse_installed(source):
    return parse_items(source, source.find(source.folders()))


def only_conversation(source):
    (conversation,), problems = parse_installed(source)
    assert problems == []
    return conversation


class Parsed:
    def __init__(self, source, items):
        self.conversations, self.problems = parse_items(source, items)

    @property
    def only(self):
        assert (len(self.conversations), self.problems) == (1, [])
        return self.conversations[0]


def parse_found(name, *folders):
    """Parse what the named source finds in these folders, or in its own."""
    source = registry.source(name)
    return Parsed(source, source.find(folders or source.folders()))


def parse_imported(name, path):
    source = registry.source(name)
    return Parsed(source, source.detect(path))


def dialogue(conversation):
    return [message.text for message in conversation.messages if message.is_dialogue]


def asides(conversation, aside):
    return [message.text for message in conversation.messages if message.aside == aside]


def texts(conversation, kind="text", aside=None):
    return [message.text for message in conversation.messages if (message.kind, message.aside) == (kind, aside)]


def tools(conversation):
    return [message.tool for message in conversation.messages if message.kind == "tool_call"]


def as_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
