"""The query behind the topic index."""

from chronicle.archive.conditions import ALWAYS, REAL_CONVERSATION, about
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive


def conversation_ids(archive: Archive, filters: Filters, topic: str = "") -> list[str]:
    """The ids of the matching conversations that name the topic, newest first. Far cheaper than whole records."""
    where = archive.where(filters) & REAL_CONVERSATION & (about(topic) if topic else ALWAYS)
    query = f"SELECT id FROM conversations c WHERE message_count AND {where.sql} ORDER BY ended DESC, id"
    return [conversation_id for (conversation_id,) in archive.db.execute(query, where.values)]
