"""Reminding an agent of a fix when a command fails, or of earlier work at a prompt. Fixes are traced ahead of time."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from chronicle.api.context import Context
from chronicle.archive import fixes
from chronicle.archive.database import connect
from chronicle.errors import ChronicleError
from chronicle.files import LockBusyError, file_lock, make_private_folder
from chronicle.settings import Settings

if TYPE_CHECKING:
    from chronicle.recall.known_fixes import Reminder
    from chronicle.search.results import Hit

_FOLDER = "reminded"  # Among the locks. It has an empty file for each thing that a conversation was reminded of.
_KEPT_SECONDS = 90 * 24 * 3600


def remind(ctx: Context, command: str, output: str, catch_up: Callable[[], None] | None = None) -> "Reminder | None":
    """Find a fix for a failed command. None if the conversation was reminded at any of these errors before.

    `catch_up` is called if the fix may be in a conversation that `trace_fixes` has yet to read.
    """
    from chronicle.recall.known_fixes import FailedCommand, find_reminder

    failed = FailedCommand(command, output)
    marks = [_mark(ctx, error) for error in sorted(failed.errors)] if ctx.viewer.session else []
    if not failed.errors or any(mark.exists() for mark in marks) or not ctx.settings.archive_file.exists():
        return None
    with ctx.archive() as archive:
        found = find_reminder(archive, failed)
        is_behind = not found and any(
            fixes.may_be_untraced(archive, each.index_words) for each in failed.errors.values()
        )
    if is_behind and catch_up:
        catch_up()
        with ctx.archive() as archive:
            found = find_reminder(archive, failed)
    return found if found and all(map(_claim, marks)) else None


def recall(ctx: Context, prompt: str) -> "list[Hit]":
    """Find up to three earlier conversations that the prompt is plainly about. A conversation hears of each once."""
    from chronicle.recall.prompts import recall_for_prompt

    if not ctx.settings.archive_file.exists():
        return []
    with ctx.archive() as archive:
        hits = recall_for_prompt(archive, prompt)

    def is_new(hit: "Hit") -> bool:
        return not ctx.viewer.session or _claim(_mark(ctx, hit.conversation.id))

    # The others are worth a mention only beside the best.
    return [hits[0], *filter(is_new, hits[1:])] if hits and is_new(hits[0]) else []


def trace_fixes(ctx: Context) -> None:
    """Trace the failed commands of new and changed conversations. Only one process does so at a time."""
    settings = ctx.settings
    try:
        with connect(settings) as db, suppress(LockBusyError), file_lock(settings.lock_file("fixes")):
            fixes.upgrade(db)
            if rows := fixes.untraced_rows(db):
                from chronicle.recall.fix_index import trace_rows

                with ctx.progress("Finding fixes") as progress:
                    faults = trace_rows(db, rows, progress)
                for fault in faults:
                    ctx.note(fault)
    except ChronicleError as error:
        ctx.note(str(error))  # The history itself is archived.


def forget_old_reminders(settings: Settings) -> None:
    for mark in settings.lock_file(_FOLDER).glob("*"):
        with suppress(OSError):
            if mark.stat().st_mtime < time.time() - _KEPT_SECONDS:
                mark.unlink()


def _mark(ctx: Context, subject: int | str) -> Path:
    name = hashlib.sha256(f"{ctx.viewer.session} {subject}".encode()).hexdigest()[:24]
    return ctx.settings.lock_file(_FOLDER) / name


def _claim(mark: Path) -> bool:
    """Creating a file needs no lock, and only one of several hooks that run at once succeeds."""
    make_private_folder(mark.parent)
    with suppress(FileExistsError):
        mark.touch(0o600, exist_ok=False)
        return True
    return False
