"""VS Code's mutation log: a whole session, and then a line for each change to it."""

from contextlib import suppress
from typing import Any

from chronicle.sources.kit.fields import Record, objects

_WHOLE, _SET, _PUSH, _DELETE = range(4)


def replayed(log: list[Record]) -> tuple[Record, list[Record]]:
    """The session, and the requests that the person took back."""
    session: Record = {}
    taken_back: list[Record] = []
    for change in log:
        if change.get("kind") == _WHOLE and isinstance(change.get("v"), dict):
            session = change["v"]
            continue
        # A change that does not apply follows a line that was lost, which has been reported.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            if change["k"] == ["requests"] and change.get("i") is not None:
                taken_back += objects(session, "requests")[change["i"] :]
            _apply(session, change)
    return session, taken_back


def _apply(session: Record, change: Record) -> None:
    *route, last = change["k"]
    holder: Any = session
    for step in route:
        if isinstance(holder, list) and step == len(holder):
            holder.append({})  # Stands for a lost request, so that later ones keep their places.
        holder = holder[step]
    if change["kind"] == _SET:
        holder[last] = change.get("v")
    elif change["kind"] == _PUSH:
        items = (holder.get(last) if isinstance(holder, dict) else holder[last]) or []
        if change.get("i") is not None:
            del items[change["i"] :]
        items.extend(change.get("v") or [])
        holder[last] = items
    elif change["kind"] == _DELETE:
        holder[last] = None
