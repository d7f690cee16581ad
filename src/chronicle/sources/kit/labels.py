"""Splitting a sentence in which an app lists the user's answers, each after its label and without escaping."""

from collections.abc import Sequence
from itertools import pairwise


def split_at_labels(text: str, labels: Sequence[str]) -> list[str]:
    """Return the text between each label and the next. They are in order, and a label that is missing gets ""."""
    spans: list[tuple[int, int, int]] = []
    end = 0
    for index, label in enumerate(labels):
        if (start := text.find(label, end)) >= 0:
            end = start + len(label)
            spans.append((index, start, end))
    values = [""] * len(labels)
    for (index, _, value_start), (_, value_end, _) in pairwise([*spans, (0, len(text), 0)]):
        values[index] = text[value_start:value_end]
    return values
