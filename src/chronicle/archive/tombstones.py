"""What a tombstone can stand for, short of a whole conversation."""

from collections.abc import Collection

from msgspec.structs import replace

from chronicle.model import Conversation, Message
from chronicle.text.encoding import fingerprint

# The details that can be deleted, each with its tombstone's key.
DETAILS = {name: f"~detail:{name}" for name in ("title", "summary", "branch")}


def content_key(message: Message) -> str:
    """Another store of the same conversation may give this message another key, but not another content."""
    tool = message.tool
    return "~content:" + fingerprint(message.text, *((tool.command, *tool.reads, *tool.writes) if tool else ()))[:12]


def without(conversation: Conversation, keys: Collection[str]) -> Conversation:
    kept = [each for each in conversation.messages if each.key not in keys and content_key(each) not in keys]
    return replace(conversation, messages=kept, **{name: "" for name, key in DETAILS.items() if key in keys})
