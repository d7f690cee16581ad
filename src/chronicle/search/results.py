"""What every kind of search gives."""

from functools import cached_property

from msgspec import Struct

from chronicle.archive.filters import ALWAYS, Condition, Filters, condition
from chronicle.archive.naming import current_conversation
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.text.splitter import PAUSE_SECONDS


class Quote(Struct, frozen=True):
    """A little of one message."""

    message: NumberedMessage
    text: str


class Hit(Struct):
    conversation: ConversationInfo
    score: float
    match: Quote
    exchange: Quote | None = None  # The other side of that turn: its answer, or what was asked.
    more: list[Quote] = []  # Further matches, where a search shows them.
    remark: str = ""  # What else to know before trusting it.


class SearchResults(Struct):
    hits: list[Hit]
    notes: list[str] = []  # How far to trust them: unknown words, a scan that was cut short.
    terms: frozenset[str] = frozenset()  # For highlighting: stemmed terms, or else...
    patterns: tuple[str, ...] = ()  # ...regular expressions.


class SearchScope:
    """What the viewer may see and the filters select, less what the asker still has in its context."""

    def __init__(self, archive: Archive, filters: Filters, also: Condition = ALWAYS) -> None:
        self.archive = archive
        self.filters = filters
        self.also = also
        self.conversations = archive.where(filters) & also
        # Whoever names their own conversation wants all of it.
        self._asker = current_conversation(archive) if filters.ids is None else None

    def rows(self, column: str) -> Condition:
        """SQL that keeps a column of conversation rows in scope."""
        if not self.conversations:
            return ALWAYS
        inside = f"{column} IN (SELECT c.row FROM conversations c WHERE {self.conversations.sql})"
        # The plus stops SQLite from probing the index once for each conversation.
        return Condition(f"+{inside}", self.conversations.values)

    @cached_property
    def passages(self) -> Condition:
        """SQL about `passages p`."""
        found = self.rows("p.conversation")
        if self._asker:
            found &= condition("p.conversation != ? OR p.first < ?", self._asker.row, self._asker.compacted_at)
        if self.filters.since is not None:
            # A passage has the time of its first message; `admits` judges the others.
            found &= condition("p.time IS NULL OR p.time >= ?", self.filters.since - PAUSE_SECONDS)
        if self.filters.until is not None:
            found &= condition("p.time IS NULL OR p.time < ?", self.filters.until)
        return found

    def reach(self, conversation: ConversationInfo) -> range:
        """The positions of the conversation's messages that may be hits."""
        return range(conversation.compacted_at if self._asker and conversation.row == self._asker.row else 1 << 62)

    def admits(self, message: Message) -> bool:
        role = message.role if message.kind in ("text", "thinking") else "tool"
        return self.filters.role in (None, role) and self.filters.covers(message.time)
