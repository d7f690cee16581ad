"""Ordering the messages of a conversation that is stored as a tree, with every edit and retry in it."""

from collections.abc import Iterator, Mapping

from chronicle.model import Aside


def in_reading_order(
    parents: Mapping[str, str], times: Mapping[str, float | None], current: str
) -> Iterator[tuple[str, Aside | None]]:
    """Yield each node, and its aside if it is off the path to `current`.

    If `current` is unknown, the newest leaf is used. An abandoned branch comes right after the node that it starts
    from.
    """
    if current not in parents:
        inner_nodes = set(parents.values())
        leaves = [node for node in parents if node not in inner_nodes] or list(parents)
        current = max(reversed(leaves), key=lambda node: times.get(node) or 0, default="")
    path: dict[str, None] = {}
    while current in parents and current not in path:
        path[current] = None
        current = parents[current]

    abandoned: dict[str, list[str]] = {}
    for node, parent in parents.items():
        if node not in path:
            abandoned.setdefault(parent, []).append(node)

    def walk_abandoned(parent: str) -> Iterator[tuple[str, Aside | None]]:
        pending = abandoned.pop(parent, [])[::-1]
        while pending:
            node = pending.pop()
            yield node, "branch"
            pending += abandoned.pop(node, [])[::-1]

    for node in reversed(path):
        yield node, None
        yield from walk_abandoned(node)
    # The remaining nodes descend from another root, or from a cycle.
    for parent in sorted(abandoned, key=parents.__contains__):
        yield from walk_abandoned(parent)
