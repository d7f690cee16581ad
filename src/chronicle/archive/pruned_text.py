"""Keeping pruned text out when a newer parser finds old messages that the prune never saw.

A tombstone has no text. But the file still has the pruned messages, and the text that the user named is in all of
those and in none that were kept.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from chronicle.archive.merge import content_key
from chronicle.model import Message


def suspect_keys(fresh: Sequence[Message], stored: Sequence[Message], tombstones: Mapping[str, float]) -> set[str]:
    """Return the keys of new messages that are older than a prune and may contain its text.

    `tombstones` maps each key to its time, which is the same for all of one prune.
    """
    stored_keys = {message.key for message in stored}
    end = max((at for at, message in enumerate(fresh) if message.key in stored_keys), default=0)
    found = [message for message in fresh[:end] if message.time and message.key not in stored_keys]
    found = [message for message in found if not _is_named(message, tombstones)]
    suspects: set[str] = set()
    for time in set(tombstones.values()) if found else ():
        keys = {key for key, pruned_at in tombstones.items() if pruned_at == time}
        if pruned := [_phrases(message) for message in fresh if _is_named(message, keys)]:
            phrases = set.intersection(*pruned)
            phrases.difference_update(*(_phrases(message) for message in _before(time, stored)))
            suspects.update(each.key for each in _before(time, found) if not phrases.isdisjoint(_phrases(each)))
    return suspects


def _is_named(message: Message, keys: Collection[str]) -> bool:
    return message.key in keys or content_key(message) in keys


def _before(time: float, messages: Iterable[Message]) -> Iterable[Message]:
    return (message for message in messages if (message.time or 0) < time)


def _phrases(message: Message) -> set[str]:
    """Return its words, and each pair of neighbouring words."""
    words = re.findall(r"\w+", message.text.casefold())
    return {*words, *map(" ".join, pairwise(words))}
