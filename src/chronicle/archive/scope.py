"""Where a search may look."""

from functools import cached_property

from chronicle.archive.conditions import ALWAYS, Condition, condition
from chronicle.archive.filters import Filters
from chronicle.archive.naming import current_conversation
from chronicle.archive.reading import Archive
from chronicle.model import ConversationInfo
from chronicle.text.splitter import PAUSE_SECONDS


class SearchScope:
    """What the filters select and the viewer may see, minus the messages still in the calling agent's context."""

    def __init__(self, archive: Archive, filters: Filters, also: Condition = ALWAYS, with_caller: bool = False) -> None:
        self.archive = archive
        self.filters = filters
        self.also = also
        self.conversations = archive.where(filters) & also
        # A caller that names its own conversation wants to search all of it.
        self._current = current_conversation(archive) if filters.ids is None and not with_caller else None

    def restricted_to(self, also: Condition) -> "SearchScope":
        return SearchScope(self.archive, self.filters, self.also & also)

    def rows(self, column: str) -> Condition:
        """A condition that `column`, which holds conversation row numbers, is in scope."""
        if not self.conversations:
            return ALWAYS
        inside = f"{column} IN (SELECT c.row FROM conversations c WHERE {self.conversations.sql})"
        # The unary plus stops SQLite from probing the index once for each conversation.
        return Condition(f"+{inside}", self.conversations.values)

    @cached_property
    def passages(self) -> Condition:
        """A condition on `passages p`."""
        found = self.rows("p.conversation")
        if self._current:
            found &= condition("p.conversation != ? OR p.first < ?", self._current.row, self._current.compacted_at)
        if self.filters.since is not None:
            # A passage has the time of its first message, so allow for later ones. `Filters.includes` checks each.
            found &= condition("p.time IS NULL OR p.time >= ?", self.filters.since - PAUSE_SECONDS)
        if self.filters.until is not None:
            found &= condition("p.time IS NULL OR p.time < ?", self.filters.until)
        return found

    def positions(self, conversation: ConversationInfo) -> range:
        """The positions of the messages that may be hits: in the caller's own conversation, those before compaction."""
        is_current = self._current and conversation.row == self._current.row
        return range(conversation.compacted_at if is_current else 1 << 62)
