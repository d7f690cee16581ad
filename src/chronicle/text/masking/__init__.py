"""Replace secrets with `[REDACTED]`. A secret is recognised by its format or by the label before it.

Every message that is shown or searched is masked, so this must be fast. Each rule has a hint, a literal string with
which its matches start. One pass finds the hints of all rules, and a rule's pattern is tried only at its hints. Every
pattern fails within a bounded distance, which keeps the time linear in the length of the text.
"""

from collections.abc import Callable
from functools import cache

from chronicle.text.masking import formats, labels
from chronicle.text.masking.rule import Offsets, regex

REDACTED = "[REDACTED]"
VERSION = 1  # The index stores masked text, so raise this with any change to what is masked.

# The ASCII hints come first, so that a hint's index in the Aho-Corasick automaton is its rule's index here.
_RULES = sorted(
    (*formats.KEY_RULES, *labels.LABEL_RULES, *formats.CREDENTIAL_RULES), key=lambda rule: not rule.hint.isascii()
)
_NON_ASCII_HINTS = [(index, rule.hint) for index, rule in enumerate(_RULES) if not rule.hint.isascii()]
_MAX_PASSES = 4  # Masking one secret can reveal another that was joined to it.
_MAX_RESCAN_CHARS = 250  # Hints inside a harmless match up to this long are tried too. More could take quadratic time.

_HintMatch = tuple[int, int, int]  # A rule's index, and the start and end offsets of its hint in the text.


def mask(text: str) -> str:
    """Replace each secret with `[REDACTED]`. Line numbers are preserved, and masking the result changes nothing."""
    for _ in range(_MAX_PASSES):
        if not (hints := _find_hints(text)) or not (secrets := _find_secrets(hints, text)):
            break
        text = _redact(secrets, text)
    return text


@cache
def _ascii_search() -> Callable[[bytes, bool], list[_HintMatch]]:
    from ahocorasick_rs import BytesAhoCorasick, Implementation

    hints = [rule.hint.encode() for rule in _RULES if rule.hint.isascii()]
    return BytesAhoCorasick(hints, implementation=Implementation.DFA).find_matches_as_indexes


def _find_hints(text: str) -> list[_HintMatch]:
    # This encoding has one byte for each character, so offsets in the bytes are offsets in the text.
    hints = _ascii_search()(text.encode("ascii", "replace").lower(), True)
    if not text.isascii():
        for index, hint in _NON_ASCII_HINTS:
            if hint[0] in text:
                hints += [(index, *found.span()) for found in regex(hint).finditer(text)]
    return hints


def _find_secrets(hints: list[_HintMatch], text: str) -> list[Offsets]:
    secrets: list[Offsets] = []
    scanned_to: dict[int, int] = {}
    for index, start, _ in hints:
        rule = _RULES[index]
        if start >= scanned_to.get(index, 0) and (match := regex(rule.pattern).match(text, start)):
            found = list(rule.find_secrets(match))
            secrets += found
            if found or match.end() - start > _MAX_RESCAN_CHARS:
                scanned_to[index] = match.end()
    return secrets


def _redact(secrets: list[Offsets], text: str) -> str:
    pieces = []
    position = 0
    for start, end in sorted(secrets):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        pieces.append("\n" * text.count("\n", max(start, position), end))
        position = max(position, end)
    return "".join(pieces) + text[position:]
