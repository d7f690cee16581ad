"""Fitting lists into a number of bytes by leaving out whole items, and saying how many."""

from collections.abc import Sequence

from chronicle.render.text import clip, one_line, pluralize
from chronicle.text.encoding import byte_size

_COUNT_BYTES = len("(and 10,000 more)\n")


def fitting(lines: Sequence[str], budget: int) -> list[str]:
    """The first lines that fit, with a line break between them."""
    shown = []
    for line in lines:
        budget -= byte_size(line) + 1
        if budget < -1:
            break
        shown.append(line)
    return shown


def first_lines(lines: Sequence[str], budget: int) -> str:
    """A first line that is too long by itself is clipped, so that the list never seems empty."""
    shown = _beside_a_count(lines, budget, len(lines))
    if lines and not shown and budget > 2 * _COUNT_BYTES:
        shown = [clip(lines[0], budget - _COUNT_BYTES)]
    return "\n".join([*shown, f"(and {len(lines) - len(shown):,} more)"] if 0 < len(shown) < len(lines) else shown)


def last_lines(lines: Sequence[str], budget: int, limit: int) -> str:
    shown = _beside_a_count(lines[::-1], budget, limit)[::-1]
    return "\n".join([f"({len(lines) - len(shown):,} earlier)", *shown] if 0 < len(shown) < len(lines) else shown)


def path_list(files: Sequence[str], budget: int) -> str:
    paths = [one_line(path, 200) for path in files]
    if byte_size(whole := ", ".join(paths)) <= budget:
        return whole
    if shown := fitting([f"{path}," for path in paths], budget - _COUNT_BYTES):
        return f"{' '.join(shown).rstrip(',')} and {len(paths) - len(shown):,} more"
    return "".join(fitting([pluralize(len(paths), "file")], budget))


def _beside_a_count(lines: Sequence[str], budget: int, limit: int) -> list[str]:
    shown = fitting(lines[:limit], budget)
    return shown if len(shown) == len(lines) else fitting(shown, budget - _COUNT_BYTES)
