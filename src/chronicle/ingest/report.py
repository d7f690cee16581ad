"""What a sync or import did."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from chronicle.model import Problem

if TYPE_CHECKING:
    from chronicle.archive.write import PreparedWrite

Progress = Callable[[int, int], None]
"""Told how many units are done, and of how many (0 where that is unknown)."""


class IngestReport(Struct):
    """Conversations by id."""

    added: set[str] = set()
    updated: set[str] = set()
    seen: set[str] = set()
    problems: list[Problem] = []

    def note_all(self, writes: Iterable["PreparedWrite"]) -> None:
        for write in writes:
            if write.effect == "added":
                self.added.add(write.id)
            elif write.effect == "updated" and write.id not in self.added:
                self.updated.add(write.id)

    @property
    def unchanged(self) -> int:
        return len(self.seen - self.added - self.updated)

    def summary(self) -> str:
        problems = f", {len(self.problems)} problem{'' if len(self.problems) == 1 else 's'}" if self.problems else ""
        return f"{len(self.added):,} added, {len(self.updated):,} updated, {self.unchanged:,} unchanged{problems}."

    def as_json(self) -> dict[str, object]:
        problems = [{"path": problem.path, "reason": problem.reason} for problem in self.problems]
        return {
            "added": len(self.added),
            "updated": len(self.updated),
            "unchanged": self.unchanged,
            "problems": problems,
        }
