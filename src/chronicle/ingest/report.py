"""What a sync or an import did, and how it shows its progress."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct, field

from chronicle.model import Problem

Progress = Callable[[int, int], None]
"""Called with the number of items that are done and the total, which is 0 if it is unknown."""


class IngestReport(Struct):
    added: set[str] = set()  # Conversation ids, like the next two.
    updated: set[str] = set()
    seen: set[str] = set()  # Every conversation that the input contains, changed or not.
    problems: list[Problem] = []
    refused: list[Problem] = []  # Paths that the user named and that contain no conversation.
    sources: Counter[str] = field(default_factory=Counter)  # How many conversations each source had.
    message_count: int = 0  # Dialogue messages. Like `sources`, it leaves out the files that a sync skipped.

    @property
    def unchanged_count(self) -> int:
        return len(self.seen - self.added - self.updated)

    def include(self, later: "IngestReport") -> None:
        """Add the results of a later run to this report."""
        self.added |= later.added
        self.updated |= later.updated - self.added
        self.seen |= later.seen
        self.problems += later.problems
        self.refused += later.refused
        self.sources += later.sources
        self.message_count += later.message_count
