"""The receipts' files. They are the truth: the archive's copy serves only for searching."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from chronicle.handoff.record import Json, Receipt
from chronicle.model import Problem
from chronicle.settings import Settings
from chronicle.sources.saved import config, layout
from chronicle.text.encoding import decode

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
