"""From one of Chronicle's own files to its conversations."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import RECEIPT_PREFIX, Conversation, Problem
from chronicle.sources import exports
from chronicle.sources.exports.native import is_native
from chronicle.sources.kit.fields import as_string, listed
from chronicle.sources.kit.jsonl import decode_transcript
from chronicle.sources.saved.layout import DEFAULT, SUFFIXES, stem_of
from chronicle.text.dates import parse_timestamp
from chronicle.text.encoding import fingerprint

PIN = "archived_as"  # Source and external id, written down before a change that would alter them.
TOO_LARGE = object()

_WHOLE_BYTES = 64 * limits.MB
_TRIED_BYTES = 8 * limits.MB
_STAMPS = ("saved_at", "imported_at", "synced_at", "merged_at")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def load(path: Path, most: int = _WHOLE_BYTES) -> Any:
    """The file's JSON, or TOO_LARGE. Content says whether it is packed: 1.6.2 left plain JSON under `.gz` names."""
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            data = (gzip.GzipFile(fileobj=file) if packed else file).read(most + 1)
        return TOO_LARGE if len(data) > most else json.loads(decode_transcript(data), strict=False)
    except (ValueError, EOFError, RecursionError, gzip.BadGzipFile, zlib.error) as error:
        raise UnreadableError(f"damaged JSON ({error}). Mend or delete it; it is left as it is") from error


def is_own(record: Any) -> bool:
    """Whether Chronicle wrote it as a chat or a receipt."""
    return isinstance(record, dict) and "messages" in record and any(key in record for key in (*_STAMPS, "receipt_id"))


def is_own_file(path: Path) -> bool:
    """Every imported file is tried, so a large one is not parsed."""
    try:
        return path.name.endswith(SUFFIXES) and is_own(load(path, _TRIED_BYTES))
    except (UnreadableError, OSError):
        return False


def read(path: Path, label: str) -> Iterator[Conversation | Problem]:
    return read_record(load(path), path, label)


def read_record(record: Any, path: Path, label: str) -> Iterator[Conversation | Problem]:
    details = record if isinstance(record, dict) else {}
    modified = path.stat().st_mtime
    for found in _contents(record, path, label):
        if isinstance(found, Conversation):
            times = [time for key in _STAMPS if (time := parse_timestamp(details.get(key)))] or [modified]
            found.label, found.names = label, (*found.names, path.name)
            found.folder = found.folder or (as_string(details.get("project")) if is_own(details) else "")
            found.started, found.ended = found.started or min(times), found.ended or max(times)
        yield found


def _contents(record: Any, path: Path, label: str) -> Iterator[Conversation | Problem]:
    if record is TOO_LARGE:
        yield from exports.read_file(path)
    elif isinstance(record, dict) and path.name.startswith("handoff_") and as_string(record.get("receipt_id")):
        yield _receipt(record)
    else:
        try:
            found = list(exports.read_value(record, str(path)))
        except UnreadableError:
            # A session may be registered before it has a message, and the base folder holds other files too.
            if label and not (is_own(record) and isinstance(record["messages"], list)):
                raise
            return
        conversations = [each for each in found if isinstance(each, Conversation)]
        if len(conversations) == 1 and isinstance(record, dict) and not is_native(record):
            _identify(conversations[0], record, path, label)
        yield from found


def _identify(conversation: Conversation, record: dict[str, Any], path: Path, label: str) -> None:
    match record.get(PIN):
        case [str(source), str(external_id)]:
            conversation.source, conversation.external_id = source, external_id
        case _ if conversation.source == "generic" and is_own(record):
            conversation.source = "saved"
            if not _UUID.fullmatch(conversation.external_id):
                opening = conversation.messages[0].text
                conversation.external_id = f"file-{fingerprint(label or DEFAULT, stem_of(path.name), opening)}"


def _receipt(record: dict[str, Any]) -> Conversation:
    receipt_id = as_string(record["receipt_id"])
    return Conversation(
        source="saved",
        # Two projects may choose the same id; the later receipt then says how it is told apart.
        external_id=RECEIPT_PREFIX + (as_string(record.get("external_id")).removeprefix(RECEIPT_PREFIX) or receipt_id),
        messages=exports.read_messages(listed(record.get("messages"))),
        title=as_string(record.get("title")) or f"Handoff receipt {receipt_id}",
        scripted=True,
        started=parse_timestamp(record.get("timestamp")),
    )
