"""Finding what a prune may delete. Unlike other reads, these see conversations without dialogue, and secrets."""

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.conditions import condition
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.stored import load
from chronicle.model import Conversation


class PruneTarget(Struct, frozen=True):
    id: str
    source: str
    project: str
    title: str  # Masked.
    ended: float | None
    message_count: int  # Its dialogue; or, when only matching messages are pruned, the matches of any kind.


def candidates(archive: Archive, filters: Filters) -> list[PruneTarget]:
    """List the conversations that match the filters, newest first.

    All of a conversation must be within the time range. One without times is dated by when it was last archived.
    """
    where = archive.where(replace(filters, since=None, until=None))
    if filters.since is not None:
        where &= condition("ifnull(c.started, c.stored_at) >= ?", filters.since)
    if filters.until is not None:
        where &= condition("ifnull(c.ended, c.stored_at) < ?", filters.until)
    query = f"""SELECT id, source, folder, title, ended, message_count FROM conversations c
                WHERE {where.sql} ORDER BY ended DESC"""
    rows = archive._db.execute(query, where.values).fetchall()
    return [
        PruneTarget(conversation_id, source, archive.folders[folder].name, archive.mask(title), ended, message_count)
        for conversation_id, source, folder, title, ended, message_count in rows
    ]


def load_unmasked(archive: Archive, target: PruneTarget) -> Conversation:
    """Return the conversation as stored, so that it can be searched for a secret. Never show the result."""
    stored = load(archive._db, target.id)
    assert stored, "the target comes from this same snapshot"
    return stored.conversation
