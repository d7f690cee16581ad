"""Ids for conversations that bring none."""

from chronicle.model import Conversation
from chronicle.text.encoding import fingerprint

DERIVED = "text-"


def derived_id(conversation: Conversation) -> str:
    """From the title and first exchange, so that a file which grew, moved or was saved again is the same chat."""
    dialogue = [message for message in conversation.messages if message.is_dialogue] or conversation.messages
    opening = (next((each.text for each in dialogue if each.role == role), "") for role in ("user", "assistant"))
    return DERIVED + fingerprint(conversation.external_id, conversation.title, *opening)


class Lookalikes:
    """Tells apart the conversations of one file that open alike and then differ."""

    def __init__(self) -> None:
        self._seen: dict[str, str] = {}

    def separate(self, conversation: Conversation) -> None:
        if conversation.external_id.startswith(DERIVED):
            whole = fingerprint(*(message.text for message in conversation.messages))
            if self._seen.setdefault(conversation.id, whole) != whole:
                conversation.external_id = DERIVED + whole
