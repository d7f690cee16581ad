"""Writing a new receipt."""

import hashlib
import json
import math
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.reading import Archive
from chronicle.errors import UnwritableError, UsageError
from chronicle.files import write_atomically
from chronicle.handoff import staleness
from chronicle.handoff.receipts import ReceiptLog, real
from chronicle.handoff.store import Receipt
from chronicle.model import RECEIPT_PREFIX
from chronicle.saved.files import archive_chat_file, chats_lock, client_folder
from chronicle.text.splitter import shorten

_LONGEST_ID = 200


class SavedReceipt(Struct, frozen=True):
    receipt: Receipt
    path: Path
    warnings: list[str]  # Where it will not do what its writer may expect.


def save(archive: Archive, draft: Receipt, project: str = "", client: str = "default") -> SavedReceipt:
    """Give the draft its place, time and watches, and an id if it has none. No file is ever overwritten."""
    settings = archive.settings
    if len(draft.receipt_id) > _LONGEST_ID:
        raise UsageError(f"`receipt_id` is longer than the limit of {_LONGEST_ID} characters. Shorten it, or omit it.")
    kept_in, worktree = client_folder(settings, client), ReceiptLog(archive).worktree(project)
    watched, outside = staleness.watch(draft.stale_if, real(worktree.path), real(worktree.root))
    with chats_lock(settings):
        ledger = ReceiptLog(archive)
        earlier = ledger.find(draft.supersedes or "", worktree)
        # It must follow what it replaces, even if the clock was set back.
        now = max(time.time(), math.nextafter(earlier.receipt.timestamp, math.inf) if earlier else 0)
        receipt, path = _named(archive, ledger, replace(draft, timestamp=now), kept_in)
        receipt = replace(receipt, project=worktree.path, watched=watched)
        write_atomically(path, _encoded(archive, receipt))
    with suppress(UnwritableError):  # The file is the truth, and the next sync reads it.
        archive_chat_file(settings, path)
    warnings = [f"Not watched, since it lies outside {worktree.root}: {shorten(each, 100)}" for each in outside[:5]]
    if draft.supersedes and not earlier:
        warnings.append(f"It supersedes nothing: this project has no receipt {shorten(draft.supersedes, 100)!r}.")
    return SavedReceipt(receipt, path, [*warnings, *_shortcomings(receipt)])


def _named(archive: Archive, ledger: ReceiptLog, draft: Receipt, folder: Path) -> tuple[Receipt, Path]:
    """Named as 1.6.2 did, so that it still finds the file."""
    mark = hashlib.md5(str(archive.settings.base).encode(errors="replace"), usedforsecurity=False).hexdigest()[:8]
    taken, second = {each.receipt.chat_id for each in ledger.filed}, int(draft.timestamp)
    for number in count():
        suffix = f"_{number}" if number else ""
        path = folder / f"handoff_{second}_{mark}{suffix}.json"
        receipt = replace(draft, receipt_id=draft.receipt_id or f"{mark}_{second}{suffix}")
        if draft.receipt_id and (receipt.chat_id in taken or archive.is_deleted(receipt.chat_id)):
            receipt = replace(receipt, external_id=f"{RECEIPT_PREFIX}{draft.receipt_id}:{second}{suffix}")
        if not path.exists() and receipt.chat_id not in taken and not archive.is_deleted(receipt.chat_id):
            break
    return receipt, path


def _encoded(archive: Archive, receipt: Receipt) -> bytes:
    # Masked before it is cut, or half a secret would pass for an ordinary word.
    title = f"Handoff receipt: {shorten(archive.mask(receipt.promise or receipt.receipt_id), 80)}"
    message = {"role": "assistant", "text": receipt.text(), "timestamp": receipt.timestamp}
    stored = msgspec.to_builtins(receipt) | {"title": title, "messages": [message]}
    return json.dumps(stored, indent=2, ensure_ascii=False).encode(errors="replace")


def _shortcomings(receipt: Receipt) -> list[str]:
    found = [
        f"Only the first {staleness.MOST_FILES} matches of {shorten(each.pattern, 100)} are watched."
        for each in receipt.watched
        if len(each.files) >= staleness.MOST_FILES
    ][:5]
    if absent := [each.pattern for each in receipt.watched if not each.files]:
        found.append(f"Nothing matches {shorten(', '.join(absent), 200)} now; it goes stale when something does.")
    if receipt.says_closed and receipt.missing_closure:
        found.append(f"It still blocks: its closure lacks {', '.join(receipt.missing_closure)}.")
    elif receipt.says_closed and receipt.watched:
        found.append("It blocks again if a watched file changes. To close for good, leave stale_if out.")
    return found
