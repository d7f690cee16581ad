"""One run of `chronicle hook`. Most follow a command that went well, and end before anything slow is imported."""

import os
import sys
import threading

from chronicle.api.failures import has_failed
from chronicle.hooks import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from chronicle.settings import Settings

_TIMEOUT_SECONDS = 8
_COMMAND_TIMEOUT_SECONDS = 3


def run_hook(base_dir: str | None, settings: "Settings | None" = None) -> None:
    """Handle the event on stdin. It never raises, because a hook that exits with an error can block its client."""
    if sys.stdin and sys.stdin.isatty():
        print("Clients run this command with an event on stdin. Install it with `chronicle setup`.", file=sys.stderr)
        return
    _exit_after(_TIMEOUT_SECONDS)
    try:
        if not (event := events.parse(sys.stdin.buffer.read())):
            return
        if event.moment == "command":
            if not has_failed(event.command, event.outcome, event.output):
                return
            _exit_after(_COMMAND_TIMEOUT_SECONDS)
            # msgspec works without this module, which would take a tenth of a lookup's time to import.
            sys.modules.setdefault("typing_extensions", None)  # type: ignore[arg-type]
        from chronicle.hooks import handlers
        from chronicle.settings import load

        if base_dir:
            os.environ["CHRONICLE_BASE_DIR"] = base_dir  # The worker inherits it.
        if text := handlers.handle(settings or load(), event):
            print(events.format_reply(event, text), flush=True)
    except Exception as error:
        from chronicle.errors import ChronicleError

        reason = str(error) if isinstance(error, ChronicleError) else type(error).__name__
        print(f"Chronicle's hook was skipped: {reason}", file=sys.stderr)


def _exit_after(seconds: float) -> None:
    """The client waits for this process, so it must exit even if stdin, a lock or a network drive hangs."""
    watchdog = threading.Timer(seconds, os._exit, [0])
    watchdog.daemon = True
    watchdog.start()
