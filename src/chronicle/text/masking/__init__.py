"""Replace secrets with `[REDACTED]`. A secret is recognised by its format or by what stands beside it.

Every message that is shown or searched is masked, so this must be fast. Each rule has hints, the literal strings with
which its matches start. One pass finds the hints of all rules, and a rule's pattern is tried only at its hints. Another
pass finds the long words, which may be keys. Every pattern fails within a bounded distance, which keeps the time linear
in the length of the text.
"""

from functools import cache, lru_cache

from chronicle.text.masking import commands, credentials, formats, labels, private_keys
from chronicle.text.masking.hints import HintSearch
from chronicle.text.masking.rule import MaskingRule, Secret, regex

REDACTED = "[REDACTED]"
# The index and derived titles store masked text. With any change to what is masked, raise this and `RULES_VERSION`.
VERSION = 4

RULES = (*private_keys.RULES, *labels.RULES, *credentials.RULES, *commands.RULES)

_MAX_PASSES = 4  # Masking one secret can reveal another that was joined to it.
_MAX_RESCAN_CHARS = 250  # Hints inside a harmless match up to this long are tried too. More could take quadratic time.
_MAX_CACHED_CHARS = 50_000


def mask(text: str) -> str:
    """Replace each secret with `[REDACTED]`. Line numbers are preserved, and masking the result changes nothing."""
    return _mask_cached(text) if len(text) <= _MAX_CACHED_CHARS else _mask(text)


def _mask(text: str) -> str:
    for _ in range(_MAX_PASSES):
        if not (secrets := find_secrets(text)):
            break
        text = _redact(secrets, text)
    return text


_mask_cached = lru_cache(maxsize=512)(_mask)  # A search reads a message several times: to rank it and to quote it.


def find_secrets(text: str) -> list[Secret]:
    """The secrets in no particular order. They overlap where several rules recognise one."""
    data = text.encode("ascii", "replace")  # One byte for each character, so offsets in it are offsets in the text.
    secrets = formats.find_keys(text, data)
    scanned_to: dict[str, int] = {}
    for start, hint in _hint_search().find_all(text, data):
        for name, _, pattern, find in _rules_with(hint):
            if start >= scanned_to.get(pattern, 0) and (match := regex(pattern).match(text, start)):
                found = [Secret(*span, name) for span in find(match)]
                secrets += found
                if found or match.end() - start > _MAX_RESCAN_CHARS:
                    scanned_to[pattern] = match.end()
    return secrets


@cache
def _hint_search() -> HintSearch:
    return HintSearch(sorted({hint for rule in RULES for hint in rule.hints}))


@cache
def _rules_with(hint: str) -> list[MaskingRule]:
    return [rule for rule in RULES if hint in rule.hints]


def _redact(secrets: list[Secret], text: str) -> str:
    pieces = []
    position = 0
    for start, end, _ in sorted(secrets):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        pieces.append("\n" * text.count("\n", max(start, position), end))
        position = max(position, end)
    return "".join(pieces) + text[position:]
