"""Fitting text into a number of bytes, so that a cut always shows."""

from collections.abc import Sequence

from chronicle.render.budget import head, inert, size
from chronicle.text.splitter import shorten

_GAP = " […] "


def clipped(text: str, most: int) -> str:
    """Its start."""
    text = inert(text)
    return text if size(text) <= most else head(text, max(0, most - size("…"))).rstrip() + "…"


def one_line(text: str, most: int) -> str:
    return clipped(shorten(text, max(1, most)), most)


def both_ends(text: str, most: int) -> str:
    """Its start and its end: a long answer or summary says last what remains to do."""
    text = inert(text)
    if size(text) <= most:
        return text
    room = max(0, most - size(_GAP))
    start, end = head(text, room // 2), head(text[::-1], room - room // 2)[::-1]
    # Drop the halves of words at the cut, in scripts that have spaces.
    start = start.rpartition(" ")[0] if " " in start[-20:] and not start.endswith("\n") else start
    end = end.partition(" ")[2] if " " in end[:20] and not end.startswith("\n") else end
    return start.rstrip() + _GAP + end.lstrip()


def shares(needs: Sequence[int], weights: Sequence[float], room: int) -> list[int]:
    """Divide the room by weight. What one doesn't need goes to the others."""
    given, weight_left = [0] * len(needs), sum(weights)
    for place in sorted(range(len(needs)), key=lambda each: needs[each] / weights[each]):
        given[place] = max(0, min(needs[place], int(room * weights[place] / weight_left)))
        room, weight_left = room - given[place], weight_left - weights[place]
    return given
