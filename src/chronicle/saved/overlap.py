"""Telling a message that an agent sends a second time from one that was really said twice."""

from collections import defaultdict
from collections.abc import Sequence

from chronicle.model import Message

_MAX_SHORT_REPLY_CHARS = 20  # People do say "yes" twice. A longer message that recurs is taken to be a copy.


def is_subsequence(part: Sequence[Message], whole: Sequence[Message]) -> bool:
    """Whether `whole` contains every message of `part`, in order."""
    remaining = iter(whole)
    return all(any(_is_same(message, other) for other in remaining) for message in part)


def already_stored(stored: Sequence[Message], incoming: Sequence[Message]) -> list[bool]:
    """Say of each incoming message whether it is a copy of a stored one.

    A short message without a time counts as a copy only if it comes at the same point of the conversation.
    """
    positions_by_text = defaultdict(list)
    for position, message in enumerate(stored):
        positions_by_text[message.text].append(position)
    matched: set[int] = set()
    is_copy, expected = [], _overlap_start(stored, incoming)
    for message in incoming:
        equal = [at for at in positions_by_text[message.text] if at not in matched and _is_same(stored[at], message)]
        if len(message.text) <= _MAX_SHORT_REPLY_CHARS:
            equal = [at for at in equal if at == expected or (message.time and stored[at].time)]
        is_copy.append(bool(equal))
        if equal:
            match = expected if expected in equal else equal[0]
            matched.add(match)
            expected = match + 1
        else:
            expected = -1
    return is_copy


def _is_same(one: Message, other: Message) -> bool:
    times_agree = one.time is None or other.time is None or one.time == other.time
    return (one.role, one.text) == (other.role, other.text) and times_agree


def _overlap_start(stored: Sequence[Message], incoming: Sequence[Message]) -> int:
    """Return the position from which `incoming` repeats `stored`, or -1.

    A match of a single message may be chance, so it counts only at either end of `stored`.
    """
    starts = [start for start, message in enumerate(stored) if incoming and _is_same(message, incoming[0])]
    lengths = {start: _common_length(stored[start : start + len(incoming)], incoming) for start in starts}
    likely = [start for start in starts if lengths[start] > 1 or start in (0, len(stored) - 1)]
    return max(likely, key=lambda start: (lengths[start], start), default=-1)


def _common_length(one: Sequence[Message], other: Sequence[Message]) -> int:
    differences = (position for position, pair in enumerate(zip(one, other, strict=False)) if not _is_same(*pair))
    return next(differences, min(len(one), len(other)))
