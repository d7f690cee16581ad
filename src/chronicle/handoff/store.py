"""The receipts' files. They are the truth: the archive's copy serves only for searching."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from chronicle.model import RECEIPT_PREFIX, Problem, conversation_id
from chronicle.settings import Settings
from chronicle.sources.saved import config, layout
from chronicle.text.encoding import decode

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
        for message in given if isinstance(given, list) else [given]:
            found += [message.get("file_path"), message.get("glob_pattern")] if isinstance(message, dict) else [message]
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


_FILE_NAME = re.compile(r"handoff_\d+_[0-9a-f]{8}(?:_\d+)?\.json")
_OPTIONAL: Json = {
    "supersedes": None,
    "status": "open",
    "obligations": {},
    "work_state": {},
    "evidence": {},
    "closure": {},
    "invalidation": {},
}


class Filed(Struct, frozen=True):
    receipt: Receipt
    path: Path


def load(settings: Settings) -> tuple[list[Filed], list[Problem]]:
    """Every client's receipts, oldest first, and the files that are damaged."""
    found, problems = [], []
    for path in _files(settings):
        try:
            status = path.stat()
            if receipt := _read(path, (status.st_size, status.st_mtime_ns, status.st_ino)):
                found.append(Filed(receipt, path))
        except FileNotFoundError:
            continue
        except (OSError, ValueError, RecursionError) as error:
            reason = f"Can't read this receipt ({error}). Mend or delete it; it is left as it is."
            problems.append(Problem(str(path), reason))
    return sorted(found, key=lambda each: (each.receipt.timestamp, len(each.path.name), each.path)), problems


def _files(settings: Settings) -> Iterator[Path]:
    for folder in layout.labelled_folders(settings.base, config.load(settings.base)):
        with suppress(OSError):  # A sync reports a folder that can't be listed.
            yield from (folder / name for name in os.listdir(folder) if _FILE_NAME.fullmatch(name))


@lru_cache(maxsize=4096)
def _read(path: Path, state: tuple[int, ...]) -> Receipt | None:
    """None for a chat that is merely named like a receipt."""
    stored = json.loads(decode(path.read_bytes()))
    if not isinstance(stored, dict):
        raise ValueError("not a JSON object")
    if "messages" in stored and not stored.keys() & {"receipt_id", "obligations"}:
        return None
    return msgspec.convert(_OPTIONAL | {key: value for key, value in stored.items() if value is not None}, Receipt)
