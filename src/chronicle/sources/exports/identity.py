"""Ids for conversations that have none of their own."""

from chronicle.model import Conversation
from chronicle.text.encoding import fingerprint

DERIVED = "text-"  # The prefix of a derived id.


def derive_id(conversation: Conversation) -> str:
    """Hash the title and the first exchange, so that the id survives when the file grows, moves or is saved again."""
    dialogue = [message for message in conversation.messages if message.is_dialogue] or conversation.messages
    exchange = (
        next((message.text for message in dialogue if message.role == role), "") for role in ("user", "assistant")
    )
    return DERIVED + fingerprint(conversation.external_id, conversation.title, *exchange)


class IdDisambiguator:
    """Gives different ids to the conversations of one file that start alike but then differ."""

    def __init__(self) -> None:
        self._content_hashes: dict[str, str] = {}

    def disambiguate(self, conversation: Conversation) -> None:
        if conversation.external_id.startswith(DERIVED):
            content_hash = fingerprint(*(message.text for message in conversation.messages))
            if self._content_hashes.setdefault(conversation.id, content_hash) != content_hash:
                conversation.external_id = DERIVED + content_hash
