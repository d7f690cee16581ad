"""The process that archives for a hook. `handlers` starts it with `python -m`, and passes the event as JSON."""

import sys

import msgspec

from chronicle.api.capture import capture_newest, capture_session
from chronicle.hooks.events import Event
from chronicle.settings import load

if __name__ == "__main__":
    event = msgspec.json.decode(sys.argv[1], type=Event)
    if event.moment == "start":
        # The new conversation is still empty, but an app without hooks may have been used just before it.
        capture_newest(load())
    else:
        capture_session(load(), event.session, event.transcript, event.from_cursor)
