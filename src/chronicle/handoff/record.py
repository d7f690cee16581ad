"""One receipt, in the file shape of 1.6.2. Its objects are stored as given, so nothing here trusts their form."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from chronicle.model import RECEIPT_PREFIX, conversation_id

Json = dict[str, Any]

CLOSURE_KEYS = ("closed_by", "closed_at", "closure_basis")
_SECTIONS = ("obligations", "work_state", "evidence", "invalidation", "closure")


class Watch(Struct, frozen=True):
    """What one entry of `stale_if` matched when the receipt was saved."""

    pattern: str  # A path or glob, from the worktree's root.
    files: dict[str, str]  # Each match, with a digest of its content.


class Receipt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    receipt_id: str
    supersedes: str | None
    status: str
    obligations: Json
    work_state: Json
    evidence: Json
    closure: Json
    invalidation: Json
    timestamp: float
    project: str = ""  # The folder. Empty in a receipt of 1.6.2, which applies everywhere.
    watched: tuple[Watch, ...] = ()
    external_id: str = ""  # Only where another receipt has the same id.

    @property
    def chat_id(self) -> str:
        """Of the conversation as which it is searched and read."""
        return conversation_id("saved", self.external_id or RECEIPT_PREFIX + self.receipt_id)

    @property
    def promise(self) -> str:
        return _inline(self.obligations.get("promise") or self.obligations)

    @property
    def next_safe_action(self) -> str:
        return _inline(self.invalidation.get("next_safe_action"))

    @property
    def says_closed(self) -> bool:
        return self.status.strip().casefold() == "closed"

    @property
    def missing_closure(self) -> list[str]:
        return [key for key in CLOSURE_KEYS if not _inline(self.closure.get(key))]

    @property
    def stale_if(self) -> list[str]:
        """The watched paths and globs, whether given as objects or as plain strings."""
        given = self.invalidation.get("stale_if")
        found = []
        for entry in given if isinstance(given, list) else [given]:
            found += [entry.get("file_path"), entry.get("glob_pattern")] if isinstance(entry, dict) else [entry]
        return [each.strip() for each in found if isinstance(each, str) and each.strip() and "\0" not in each]

    def text(self) -> str:
        """All of it, free-form keys included. They keep their spelling, so that masking knows `api_key: …`."""
        lines = [f"Handoff receipt {self.receipt_id}", f"status: {self.status}"]
        lines += [f"supersedes: {self.supersedes}"] if self.supersedes else []
        for name in _SECTIONS:
            lines += _lines(getattr(self, name))
        return "\n".join(lines)


def _lines(section: Mapping[str, Any]) -> Iterator[str]:
    for key, value in section.items():
        if isinstance(value, list) and any(isinstance(each, dict) for each in value):
            yield f"{key}:"
            yield from (f"- {_inline(each)}" for each in value)
        elif shown := _inline(value):
            yield f"{key}: {shown}"


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_inline(each)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_inline, value))
    return "" if value is None else str(value).strip()
