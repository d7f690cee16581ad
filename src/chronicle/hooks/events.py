"""What a client's hook says, and what it expects back. Every hook runs this, so it imports little."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

import msgspec
from msgspec import Struct

from chronicle.text.encoding import decode, replace_surrogates

Moment = Literal["start", "after_compaction", "before_compaction", "end"]

_MOMENTS: dict[str, Moment] = {
    "sessionstart": "start",
    "precompact": "before_compaction",
    "precompress": "before_compaction",
    "stop": "end",
    "sessionend": "end",
}
# How long a client is kept waiting for the archive. Claude Code gives a session's end 1.5 s in all.
_WAIT_SECONDS: dict[Moment, float] = {"start": 1.5, "after_compaction": 3, "before_compaction": 2, "end": 1}


class Event(Struct, frozen=True):
    moment: Moment
    session: str
    transcript: str
    folder: str
    from_cursor: bool


def parse(sent: bytes) -> Event | None:
    """None for an event that is of no use here."""
    fields = json.loads(decode(sent).strip() or "null")
    if not isinstance(fields, dict):
        return None

    def first(*values: object) -> str:
        return replace_surrogates(next((each for each in values if isinstance(each, str) and each), ""))

    name, roots = first(fields.get("hook_event_name")), fields.get("workspace_roots")
    if not (moment := _MOMENTS.get(name.casefold())):
        return None
    folder = first(fields.get("cwd"), *(roots if isinstance(roots, list) else ())) or os.getcwd()
    return Event(
        "after_compaction" if moment == "start" and fields.get("source") == "compact" else moment,
        first(fields.get("conversation_id"), fields.get("session_id")),
        os.path.expanduser(first(fields.get("transcript_path"))),
        folder[1:] if folder[:1] + folder[2:3] == "/:" else folder,  # Cursor writes /c:/dev on Windows.
        from_cursor=name[0].islower() or "cursor_version" in fields,  # It also runs Claude Code's hooks.
    )


def answer(event: Event, context: str) -> str:
    """In ASCII, which no shell's code page can spoil."""
    if event.from_cursor:
        return json.dumps({"additional_context": context})
    return json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}})


@contextmanager
def archiving(event: Event) -> Iterator[None]:
    """Start the archiving, and on leaving the block wait a little for it.

    It has a process of its own, so that a huge transcript or a busy archive delays nobody, and a client that
    exits doesn't take it along.
    """
    give_up = time.monotonic() + _WAIT_SECONDS[event.moment] - time.process_time()  # Our own start-up counts.
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    # -P: the working folder is someone's project, whose modules must not stand in for ours.
    command = [sys.executable, "-P", "-m", "chronicle.hooks.worker", json.dumps(msgspec.to_builtins(event))]
    nowhere = subprocess.DEVNULL
    child = subprocess.Popen(
        command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True, creationflags=flags
    )
    yield
    with suppress(subprocess.TimeoutExpired):
        child.wait(max(0, give_up - time.monotonic()))
