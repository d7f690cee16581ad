"""One saved chat's file, opened for a change. Messages stay as they were given, and so do keys that we don't know."""

import gzip
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chronicle.archive.merging import normalized
from chronicle.errors import UnreadableError
from chronicle.files import write_atomically
from chronicle.model import RECEIPT_PREFIX, Annotations, Conversation, Message
from chronicle.sources.exports import read_messages
from chronicle.sources.exports.fields import listed
from chronicle.sources.exports.native import as_json, is_native
from chronicle.sources.saved import reader

Item = dict[str, Any] | str
"""A message as an agent sends it."""


class ChatFile:
    def __init__(self, path: Path, record: Any, conversations: Sequence[Conversation]) -> None:
        self.path = path
        self.record: dict[str, Any] = record if isinstance(record, dict) else {"messages": record}
        self.conversations = conversations

    @classmethod
    def open(cls, path: Path, label: str) -> "ChatFile | None":
        """None for a file that can't be read. A sync reports it, and nothing here touches it."""
        try:
            record = reader.load(path)
            found = [each for each in reader.read_record(record, path, label) if isinstance(each, Conversation)]
        except (UnreadableError, OSError):
            return None
        return cls(path, record, [normalized(each) for each in found])

    @classmethod
    def holding(cls, path: Path, conversation: Conversation) -> "ChatFile":
        """A file in Chronicle's own JSON, which can hold any conversation. It is not written yet."""
        return cls(path, as_json(replace(conversation, names=(), annotations=Annotations())), [conversation])

    @property
    def messages(self) -> list[Message]:
        return [message for each in self.conversations for message in each.messages]

    @property
    def is_receipt(self) -> bool:
        return any(map(is_receipt, self.conversations))

    @property
    def is_single_chat(self) -> bool:
        return (
            len(self.conversations) == 1 and not self.is_receipt and self.record.get("messages") is not reader.TOO_LARGE
        )

    @property
    def is_plain(self) -> bool:
        """Whether all that it holds is a list of messages under `messages`."""
        if len(self.conversations) > 1 or self.is_receipt or is_native(self.record):
            return False
        return [each.key for _, held in self.items() for each in held] == [each.key for each in self.messages]

    def items(self) -> Iterator[tuple[Any, list[Message]]]:
        """Each element of `messages`, with what it reads as, keyed as in the archive."""
        items = listed(self.record.get("messages"))
        held = [read_messages([item]) for item in items]
        normalized(Conversation(source="", external_id="", messages=[each for group in held for each in group]))
        return zip(items, held, strict=True)

    def append(self, items: Sequence[Item]) -> None:
        exported = "mapping" in self.record or "chat_messages" in self.record
        if self.is_plain or (exported and not is_native(self.record)):
            self.record["messages"] = [*listed(self.record.get("messages")), *items]
        else:
            self.hold_only([*self.messages, *read_messages(list(items))])

    def hold_only(self, messages: list[Message]) -> None:
        self.record = self.holding(self.path, replace(self.conversations[0], messages=messages)).record

    def write(self) -> None:
        if len(self.conversations) == 1 and not is_native(self.record):
            conversation = self.conversations[0]
            if (conversation.source, conversation.external_id) != ("saved", self.record.get("id")):
                self.record[reader.PIN] = [conversation.source, conversation.external_id]
        write_json(self.path, self.record)


def is_receipt(conversation: Conversation) -> bool:
    return conversation.source == "saved" and conversation.external_id.startswith(RECEIPT_PREFIX)


def write_json(path: Path, value: object) -> None:
    # Half an emoji stays the JSON escape that it was.
    content = json.dumps(value, ensure_ascii=False, indent=2).encode(errors="backslashreplace")
    write_atomically(path, gzip.compress(content) if path.suffix == ".gz" else content)
