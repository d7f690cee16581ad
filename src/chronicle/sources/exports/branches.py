"""Conversations that are stored as a tree, with every edit and retry in it."""

from collections.abc import Iterator, Mapping

from chronicle.model import Aside


def in_reading_order(
    parents: Mapping[str, str], times: Mapping[str, float | None], current: str
) -> Iterator[tuple[str, Aside | None]]:
    """The path to `current`, else to the newest leaf. An abandoned branch follows the node that it left."""
    if current not in parents:
        inner = set(parents.values())
        leaves = [node for node in parents if node not in inner] or list(parents)
        current = max(reversed(leaves), key=lambda node: times.get(node) or 0, default="")
    path: dict[str, None] = {}
    while current in parents and current not in path:
        path[current] = None
        current = parents[current]

    abandoned: dict[str, list[str]] = {}
    for node, parent in parents.items():
        if node not in path:
            abandoned.setdefault(parent, []).append(node)

    def below(parent: str) -> Iterator[tuple[str, Aside | None]]:
        waiting = abandoned.pop(parent, [])[::-1]
        while waiting:
            node = waiting.pop()
            yield node, "branch"
            waiting += abandoned.pop(node, [])[::-1]

    for node in reversed(path):
        yield node, None
        yield from below(node)
    # What remains hangs on another root, or on a cycle.
    for parent in sorted(abandoned, key=parents.__contains__):
        yield from below(parent)
