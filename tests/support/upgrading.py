"""Conversations as an earlier parser stored them, for testing a source's `upgrade`."""

import copy

from chronicle.model import Conversation, Message, ToolCall
from chronicle.sources import registry


def stored_call(key, name, arguments, output, outcome, command=""):
    tool = ToolCall(name, key, outcome, command)
    return [
        Message("assistant", arguments, key=f"call:{key}", kind="tool_call", tool=tool),
        Message("tool", output, key=f"result:{key}", kind="tool_result", tool=tool),
    ]


def upgraded(name, messages, external_id="s1", **details):
    """Upgrade a conversation. That must lose no message, and change nothing when it is done again."""
    source, keys = registry.source(name), {message.key for message in messages}
    chat = Conversation(source=name, external_id=external_id, messages=messages, **details)
    source.upgrade(chat)
    assert keys <= {message.key for message in chat.messages}
    return settled(chat)


def settled(chat):
    """Return the conversation, after checking that an upgrade leaves it as it is."""
    again = copy.deepcopy(chat)
    registry.source(chat.source).upgrade(again)
    assert again == chat
    return chat


def outputs(chat, tool):
    return [message.text for message in chat.messages if message.kind == "tool_result" and message.tool is tool]
