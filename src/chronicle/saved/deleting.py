"""Deleting one conversation at an agent's request. Other apps' files and the person's exports stay."""

from chronicle.archive.database import connect
from chronicle.archive.deleting import delete_conversations
from chronicle.saved import scrub
from chronicle.saved.folders import chats_lock
from chronicle.settings import Settings


def delete(settings: Settings, conversation_id: str) -> None:
    with chats_lock(settings):
        ids = scrub.aliases(settings, [conversation_id])
        for file in list(scrub.files_holding(settings, ids)):
            scrub.drop(file, ids)
        with connect(settings) as db:
            delete_conversations(db, [conversation_id])
