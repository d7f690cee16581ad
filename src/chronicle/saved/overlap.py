"""Telling a message that is sent again from one that was said again."""

from collections import defaultdict
from collections.abc import Sequence

from chronicle.model import Message

_SHORT_REPLY = 20  # People do say "yes" twice; a longer message that recurs is taken for a copy.


def is_same(one: Message, other: Message) -> bool:
    times_agree = one.time is None or other.time is None or one.time == other.time
    return (one.role, one.text) == (other.role, other.text) and times_agree


def is_within(part: Sequence[Message], whole: Sequence[Message]) -> bool:
    """Whether `whole` has all of `part`, in order."""
    remaining = iter(whole)
    return all(any(is_same(each, other) for other in remaining) for each in part)


def already_stored(stored: Sequence[Message], arrivals: Sequence[Message]) -> list[bool]:
    """For each arrival, whether it is a copy. A short one with no time is, only if it stands where it stood."""
    places = defaultdict(list)
    for place, message in enumerate(stored):
        places[message.text].append(place)
    used: set[int] = set()
    copies, expected = [], _resumed_at(stored, arrivals)
    for message in arrivals:
        equal = [place for place in places[message.text] if place not in used and is_same(stored[place], message)]
        if len(message.text) <= _SHORT_REPLY:
            equal = [place for place in equal if place == expected or (message.time and stored[place].time)]
        copies.append(bool(equal))
        if equal:
            used.add(found := expected if expected in equal else equal[0])
        expected = found + 1 if equal else -1
    return copies


def _resumed_at(stored: Sequence[Message], arrivals: Sequence[Message]) -> int:
    """Where the arrivals start to repeat what is stored: by several messages, or at either end. Else -1."""

    def run(start: int) -> int:
        pairs = zip(stored[start : start + len(arrivals)], arrivals, strict=False)
        return next(
            (length for length, pair in enumerate(pairs) if not is_same(*pair)), min(len(arrivals), len(stored) - start)
        )

    runs = {start: run(start) for start, each in enumerate(stored) if arrivals and is_same(each, arrivals[0])}
    likely = [start for start, length in runs.items() if length > 1 or start in (0, len(stored) - 1)]
    return max(likely, key=lambda start: (runs[start], start), default=-1)
