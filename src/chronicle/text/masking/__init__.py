"""Secrets, found by their own shape or by what stands before them, and replaced.

Every message that is shown or searched passes through here, so each finder looks for a plain substring before it
runs a pattern, and patterns are compiled on first use. Every repeat is bounded or is read once: time stays linear.
"""

from chronicle.text.masking import credentials, keys, labels
from chronicle.text.masking.values import REDACTED, Span

__all__ = ["REDACTED", "mask"]


def mask(text: str) -> str:
    """Replace each secret by `[REDACTED]`. Lines keep their numbers, and masking twice changes nothing more."""
    lowered = text.lower()
    if len(lowered) != len(text):  # Places must agree, and this one letter is longer in lower case.
        lowered = text.replace("İ", "I").lower()
    secrets = keys.find(text) + labels.find(text, lowered) + credentials.find(text, lowered)
    return _without(secrets, text) if secrets else text


def _without(secrets: list[Span], text: str) -> str:
    pieces = []
    done = 0
    for start, end in sorted(secrets):
        if start >= done:
            pieces += [text[done:start], REDACTED]
        pieces.append("\n" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join(pieces) + text[done:]
