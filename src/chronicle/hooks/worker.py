"""The process that works for a hook, and may outlast it. `handlers` starts it with `python -m`."""

import json
import os
import sys
from contextlib import suppress

from chronicle.api.capture import capture_newest, capture_session
from chronicle.settings import load

if __name__ == "__main__":
    moment, session, transcript, from_cursor = json.loads(sys.argv[1])
    settings = load()
    if moment != "command":
        if moment == "start" or not (transcript or from_cursor):
            # A new conversation is still empty, but an app without hooks may have been used just before it.
            capture_newest(settings)
        else:
            capture_session(settings, session, transcript, from_cursor)
        with suppress(OSError):
            os.write(sys.stdout.fileno(), b".")  # The hook need not wait for the rest.

    from chronicle.api import reminders
    from chronicle.api.context import Context, Viewer

    reminders.trace_fixes(Context(settings, Viewer("person")))
    reminders.forget_old_reminders(settings)
