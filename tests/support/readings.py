"""What a source reads, with no archive in between."""

from chronicle.model import Conversation, Problem


def read_units(source, units):
    """The conversations and the problems."""
    found = [each for unit in units for each in ([unit] if isinstance(unit, Problem) else source.parse(unit))]
    return [each for each in found if isinstance(each, Conversation)], [e for e in found if isinstance(e, Problem)]


def read_installed(source):
    return read_units(source, source.find(source.folders()))


def only_conversation(source):
    (conversation,), problems = read_installed(source)
    assert problems == []
    return conversation


def dialogue(conversation):
    return [message.text for message in conversation.messages if message.is_dialogue]


def set_aside(conversation, aside):
    return [message.text for message in conversation.messages if message.aside == aside]


def tools(conversation):
    return [message.tool for message in conversation.messages if message.kind == "tool_call"]
