"""What Chronicle does on a hook event: archive the conversation, brief the agent, or offer a fix."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from msgspec.structs import replace

from chronicle.hooks.events import Event
from chronicle.settings import Settings

# How long a client is kept waiting for the worker. Codex allows 1 s at a session's end, to a hook with no timeout.
_WAIT_SECONDS = {"start": 1.5, "after_compaction": 3, "before_compaction": 2, "end": 0.7, "command": 1}
_LOOKUP_LOCK_SECONDS = 0.05


def handle(settings: Settings, event: Event) -> str:
    """Do what the event calls for, and return the text to add to the agent's context, or ""."""
    if event.moment == "command":
        return _reminder(settings, event)  # Of several hooks that run at once, only one gives it.
    if app := os.environ.get("CHRONICLE_PLUGIN"):
        from chronicle.clients.plugin import setup_has_hook

        if setup_has_hook("cursor" if event.from_cursor else app, event.name):
            return ""
    if event.moment == "prompt":
        return _recalled(settings, event)
    with nullcontext() if settings.demo else _worker_running(event):
        if event.moment not in ("start", "after_compaction"):
            return ""
        # Imported here so that they load while the worker runs, and only for events that get a briefing.
        from chronicle.api import briefing
        from chronicle.api.context import Context, Viewer
        from chronicle.render.handoff import compaction_briefing_text, start_briefing_text

    ctx = Context(settings, Viewer("agent", event.folder, event.session))
    if event.moment == "start":
        return start_briefing_text(briefing.at_start(ctx, event.is_resumed))
    return compaction_briefing_text(briefing.after_compaction(ctx))


def _reminder(settings: Settings, event: Event) -> str:
    from chronicle.api import reminders
    from chronicle.api.context import Context, Viewer

    ctx = Context(replace(settings, lock_wait=_LOOKUP_LOCK_SECONDS), Viewer("agent", event.folder, event.session))

    def catch_up() -> None:
        with _worker_running(event):
            pass

    if not (reminder := reminders.remind(ctx, event.command, event.output, None if settings.demo else catch_up)):
        return ""
    from chronicle.render.reminder import reminder_text

    return reminder_text(reminder)


def _recalled(settings: Settings, event: Event) -> str:
    from chronicle.api import reminders
    from chronicle.api.context import Context, Viewer
    from chronicle.render.search import recalled_text

    return recalled_text(
        reminders.recall(Context(settings, Viewer("agent", event.folder, event.session)), event.prompt)
    )


def worker_command(event: Event) -> list[str]:
    """The command line of the process that archives the event's conversation, and traces its fixes."""
    job = json.dumps([event.moment, event.session, event.transcript, event.from_cursor])
    # -P keeps the working folder off sys.path: it is the user's project, whose modules could shadow ours.
    return [sys.executable, "-P", "-m", "chronicle.hooks.worker", job]


@contextmanager
def _worker_running(event: Event) -> Iterator[None]:
    """Start the worker. When the block ends, wait briefly for it to print anything or exit.

    The worker is a detached process, so that a huge transcript or a busy archive doesn't delay the client, and so
    that the worker survives the client's exit.
    """
    import subprocess

    deadline = time.monotonic() + _WAIT_SECONDS[event.moment] - time.process_time()  # Our own start-up counts.
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    null, (ours, theirs) = subprocess.DEVNULL, os.pipe()
    subprocess.Popen(
        worker_command(event), stdin=null, stdout=theirs, stderr=null, start_new_session=True, creationflags=flags
    )
    os.close(theirs)
    yield
    if event.moment == "start" and event.from_cursor:
        return  # Cursor doesn't wait for this hook, and drops a briefing that comes after its first request.
    reader = threading.Thread(target=os.read, args=(ours, 1), daemon=True)  # Windows can't poll a pipe.
    reader.start()
    reader.join(max(0, deadline - time.monotonic()))
