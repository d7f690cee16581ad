"""The summaries that agents wrote when their context was compacted."""

import re

from msgspec import Struct

from chronicle.archive.filters import REAL_CONVERSATION, Filters, among
from chronicle.archive.passages import PassageKind
from chronicle.archive.reading import Archive, Chat, Entry

# What Claude Code puts around a summary, to set the next context going.
_WRAPPING = re.compile(
    r"\AThis session is being continued from a previous conversation[^.\n]*\."
    r"(?: The (?:summary|conversation) [^.:\n]*[.:])?\s*(?:Summary:)?"
    r"|^(?:Please c|C)ontinue the conversation from where .*",
    re.MULTILINE,
)


class Compaction(Struct, frozen=True):
    chat: Chat
    entry: Entry

    @property
    def text(self) -> str:
        return _WRAPPING.sub("", self.entry.text).strip()


def compactions(archive: Archive, filters: Filters) -> list[Compaction]:
    """Newest first. A fork's copy of a summary counts once."""
    where = archive.where(filters) & REAL_CONVERSATION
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
