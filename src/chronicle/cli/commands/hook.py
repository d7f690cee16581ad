import os
import sys
import threading
from contextlib import nullcontext

import click

from chronicle.errors import ChronicleError
from chronicle.hooks import events
from chronicle.settings import Settings

_MOST_SECONDS = 8


@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.pass_obj
def hook_command(settings: Settings) -> None:
    """Run as a client's hook, with its event on stdin. `setup` installs it.

    At a conversation's start it gives the agent the open handoff and recent work. Before compaction and at the end
    it archives that conversation. It always exits 0.
    """
    if sys.stdin and sys.stdin.isatty():
        click.echo("A client runs this, with its event as JSON on stdin. Install it with `chronicle setup`.", err=True)
        return
    # Whatever hangs, be it stdin, a lock or a network drive, the client goes on.
    watchdog = threading.Timer(_MOST_SECONDS, os._exit, [0])
    watchdog.daemon = True
    watchdog.start()
    try:
        if (event := events.parse(sys.stdin.buffer.read())) and (context := _handle(settings, event)):
            click.echo(events.answer(event, context))
    except Exception as error:  # A hook that fails can block its client.
        reason = str(error) if isinstance(error, ChronicleError) else type(error).__name__
        click.echo(f"Chronicle's hook was skipped: {reason}", err=True)


def _handle(settings: Settings, event: events.Event) -> str:
    """Gives what to tell the agent."""
    with nullcontext() if settings.demo else events.archiving(event):
        if event.moment not in ("start", "after_compaction"):
            return ""
        # These load while the other process reads.
        from chronicle.archive.privacy import Viewer
        from chronicle.archive.reading import open_archive
        from chronicle.render import handoff

    with open_archive(settings, Viewer("agent", event.folder, event.session)) as archive:
        return handoff.at_start(archive) if event.moment == "start" else handoff.after_compaction(archive)
