"""Checking a parser's last pass, which also upgrades stored conversations."""

from copy import deepcopy

from chronicle.archive.merge import normalize
from chronicle.model import Conversation, Message, ToolCall
from chronicle.sources import registry
from support.parsing import parse_found, tools


def settled(name):
    """Return the source's only conversation, after checking that an upgrade would leave it as it is."""
    chat = normalize(parse_found(name).only)
    again = deepcopy(chat)
    registry.source(name).upgrade(again)
    assert again == chat
    return chat


def upgraded(name, *messages, title=""):
    """Upgrade these stored messages, and check that each keeps its key and that a second upgrade changes nothing."""
    chat = normalize(Conversation(source=name, external_id="old", messages=list(messages), title=title))
    keys = {message.key for message in chat.messages}
    registry.source(name).upgrade(chat)
    again = deepcopy(chat)
    registry.source(name).upgrade(again)
    assert again == chat
    assert keys <= {message.key for message in normalize(chat).messages}
    return chat


def stored_call(name, arguments, output, outcome="ok", **details):
    tool = ToolCall(name, f"id-{name}", outcome, **details)
    call = Message("assistant", arguments, kind="tool_call", tool=tool)
    return call, Message("tool", output, kind="tool_result", tool=tool)


def outcomes(conversation):
    return [tool.outcome for tool in tools(conversation)]


def outputs_of(conversation, command):
    results = (message for message in conversation.messages if message.kind == "tool_result")
    return [result.text for result in results if result.tool.command == command]
