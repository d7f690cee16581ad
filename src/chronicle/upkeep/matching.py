"""Where a text stands in a conversation. Prune looks at the originals, or it could never find a secret."""

import json

from msgspec.structs import replace

from chronicle.archive import tombstones
from chronicle.errors import UsageError
from chronicle.model import Annotations, Conversation, Message


class Match:
    """An exact text in any letter case, plain or as JSON spells it in a tool's arguments and in our files."""

    def __init__(self, text: str) -> None:
        if not text.strip():
            raise UsageError("--match is empty, which would match everything. Give the text to look for.")
        escaped = (json.dumps(text, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False))
        self._spellings = {each.casefold() for each in (text, text.replace("\n", "\r\n"), *escaped)}

    def is_in(self, *texts: str) -> bool:
        folded = "\0".join(texts).casefold()
        return any(spelling in folded for spelling in self._spellings)

    def messages(self, conversation: Conversation) -> list[Message]:
        return [each for each in conversation.messages if self.is_in(each.text, *_tool_texts(each))]

    def keys(self, conversation: Conversation) -> set[str]:
        """Of the tombstones that keep the text out of this conversation."""
        messages = self.messages(conversation)
        keys = {key for each in messages for key in (each.key, tombstones.content_key(each))}
        keys |= {key for name, key in tombstones.DETAILS.items() if self.is_in(getattr(conversation, name))}
        # Apps cut a title from the first prompt, perhaps in the middle of the text.
        title = conversation.title.rstrip(".… ").split()
        if title and any(" ".join(each.text[:1000].split()).startswith(" ".join(title)) for each in messages):
            keys.add(tombstones.DETAILS["title"])
        return keys

    def without_labels(self, conversation: Conversation) -> Conversation:
        """Less the names, tags and recorded changes that hold the text."""
        old = conversation.annotations
        annotations = Annotations(
            title="" if self.is_in(old.title) else old.title,
            type="" if self.is_in(old.type) else old.type,
            tags=tuple(each for each in old.tags if not self.is_in(each)),
            changes=tuple(each for each in old.changes if not self.is_in(each.before, each.after, each.note)),
        )
        names = tuple(each for each in conversation.names if not self.is_in(each))
        return replace(conversation, annotations=annotations, names=names)

    def identifies(self, conversation: Conversation) -> bool:
        """Whether the text is part of what a conversation can't be without."""
        return self.is_in(conversation.folder, conversation.remote, conversation.external_id)


def _tool_texts(message: Message) -> tuple[str, ...]:
    tool = message.tool
    return (tool.name, tool.command, tool.folder, *tool.reads, *tool.writes) if tool else ()
