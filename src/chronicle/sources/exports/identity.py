"""Ids for conversations that bring none."""

import hashlib

from chronicle.model import Conversation

DERIVED = "text-"


def derived_id(conversation: Conversation) -> str:
    """From the title and first exchange, so that a file which grew, moved or was saved again is the same chat."""
    dialogue = [message for message in conversation.messages if message.is_dialogue] or conversation.messages
    opening = (next((each.text for each in dialogue if each.role == role), "") for role in ("user", "assistant"))
    return DERIVED + _digest(conversation.external_id, conversation.title, *opening)


class Lookalikes:
    """Tells apart the conversations of one file that open alike and then differ."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def separate(self, conversation: Conversation) -> None:
        if conversation.external_id.startswith(DERIVED):
            whole = _digest(*(message.text for message in conversation.messages))
            if self._seen.setdefault(conversation.external_id, whole) != whole:
                conversation.external_id = DERIVED + whole


def _digest(*texts: str) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode(errors="replace").translate(None, b" \t\r\n") + b"\0")
    return digest.hexdigest()[:24]
