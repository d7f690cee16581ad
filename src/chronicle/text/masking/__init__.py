"""Secrets, found by their own shape or by what stands before them, and replaced.

Every message that is shown or searched passes through here. So one pass finds the hints of all rules, and a rule's
pattern is tried only at its hints. A pattern gives up within a bounded distance, which keeps the time linear.
"""

from collections.abc import Callable
from functools import cache

from chronicle.text.masking import keys, labels
from chronicle.text.masking.rule import Span, compiled

REDACTED = "[REDACTED]"
VERSION = 1  # The index holds masked text: raise this with any change to what is masked.

_RULES = sorted((*keys.KEY_RULES, *labels.RULES, *keys.CREDENTIAL_RULES), key=lambda rule: not rule.hint.isascii())
_OTHER_HINTS = [(number, rule.hint) for number, rule in enumerate(_RULES) if not rule.hint.isascii()]
_MOST_PASSES = 4  # Taking one secret out can lay bare another that was joined to it.
_LONGEST_REREAD = 250  # Hints inside a harmless match get their turn, unless that could take quadratic time.

Hit = tuple[int, int, int]  # A rule's number, and where its hint starts and ends.


def mask(text: str) -> str:
    """Replace each secret by `[REDACTED]`. Lines keep their numbers, and masking twice changes nothing more."""
    for _ in range(_MOST_PASSES):
        if not (hits := _hints_in(text)) or not (secrets := _secrets_at(hits, text)):
            break
        text = _without(secrets, text)
    return text


@cache
def _ascii_search() -> Callable[[bytes, bool], list[Hit]]:
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    hints = [rule.hint.encode() for rule in _RULES if rule.hint.isascii()]
    return BytesAhoCorasick(hints, implementation=Implementation.DFA).find_matches_as_indexes


def _hints_in(text: str) -> list[Hit]:
    hits = _ascii_search()(text.encode("ascii", "replace").lower(), True)  # One byte a character, so places agree.
    if not text.isascii():
        for number, hint in _OTHER_HINTS:
            if hint[0] in text:
                hits += [(number, *found.span()) for found in compiled(hint).finditer(text)]
    return hits


def _secrets_at(hits: list[Hit], text: str) -> list[Span]:
    secrets: list[Span] = []
    read_to: dict[int, int] = {}
    for number, start, _ in hits:
        rule = _RULES[number]
        if start >= read_to.get(number, 0) and (match := compiled(rule.pattern).match(text, start)):
            found = list(rule.secrets(match))
            secrets += found
            if found or match.end() - start > _LONGEST_REREAD:
                read_to[number] = match.end()
    return secrets


def _without(secrets: list[Span], text: str) -> str:
    pieces = []
    done = 0
    for start, end in sorted(secrets):
        if start >= done:
            pieces += [text[done:start], REDACTED]
        pieces.append("\n" * text.count("\n", max(start, done), end))
        done = max(done, end)
    return "".join(pieces) + text[done:]
