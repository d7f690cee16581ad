"""Conversations and the subagents that they started."""

from collections.abc import Mapping


def families(parents: Mapping[str, str]) -> dict[str, list[str]]:
    """Each conversation that stands alone, with its subagents at any depth, given everyone's parent.

    A subagent whose parent is gone stands alone: otherwise its work would be lost.
    """
    found: dict[str, list[str]] = {}
    for member in parents:
        line = [member]
        while (parent := parents[line[-1]]) in parents and parent not in line:
            line.append(parent)
        head = min(line[line.index(parent) :]) if parent in line else line[-1]  # Damage can make a circle.
        found.setdefault(head, []).extend([member] if member != head else [])
    return found


def family_of(member: str, parents: Mapping[str, str]) -> tuple[str, list[str]]:
    """The conversation that `member` is or belongs to, and its subagents."""
    everyone = families({member: "", **parents})
    return next((head, rest) for head, rest in everyone.items() if member == head or member in rest)
