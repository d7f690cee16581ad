"""The summaries that agents wrote when their context was compacted."""

from msgspec import Struct

from chronicle.archive.filters import Filters, among
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive, Chat, Entry
from chronicle.insights.scope import NOT_A_RECEIPT


class Compaction(Struct, frozen=True):
    chat: Chat
    entry: Entry


def compactions(archive: Archive, filters: Filters) -> list[Compaction]:
    """Newest first. A fork's copy of a summary counts once."""
    where = archive.where(filters) & NOT_A_RECEIPT
    blocks = archive.db.execute(
        f"""SELECT DISTINCT c.row, b.id FROM conversations c JOIN blocks b ON b.conversation = c.row
            JOIN passages p ON p.id >= b.first_passage AND p.id < b.first_passage + b.passage_count
            WHERE p.kind = ? AND {where.sql} ORDER BY c.started DESC, c.id""",
        (PassageKind.SUMMARY.value, *where.values),
    ).fetchall()
    chats = {chat.row: chat for chat in archive.chats(also=among("c.row", {row for row, _ in blocks}))}
    distinct = {
        (entry.text, entry.time): Compaction(chats[row], entry)
        for row, block in blocks
        for entry in archive.block_entries(
            block, wanted=lambda message: message.kind == "summary" and not message.aside
        )
        if row in chats and entry.text.strip() and filters.covers(entry.time)
    }
    return sorted(
        distinct.values(), key=lambda each: (each.entry.time or each.chat.ended or 0, each.entry.position), reverse=True
    )
