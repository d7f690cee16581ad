"""The type of a masking rule, and the tests by which rules tell a secret from a placeholder, a name or code."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

Offsets = tuple[int, int]

_PLACEHOLDER = r"""(?x)
    \$\{ | \$\( | \{\{ | \#\{ | %\( | <% | \$[A-Z_][A-Z\d_]*(?![a-z\d]) | \$(?:[a-zA-Z_.:]+|\d)$ | %\w+%$ | %[sdrv]
  | [<\[].*[>\]]$ | \{[\w.\[\]()'"!:]*\} | \W*$ | (.)\1*$
  | (?:~|\.\.?)/ | /[a-z]+/[\w./-]*$ | [A-Za-z]:\\ | [a-z][a-z\d+]*:// | arn:
  | .*(?:\.\.\.|…|\*\*\*|•••|\$\{|\{\{|\{[a-z_]+\}|<[\w -]{3,40}>)
  | (?i: .*(?:xxxx|redacted|placeholder|example|change_?-?(?:me|this)|replace_?-?(?:me|with|this)|[_-]here$)
       | (?:.*[_ -])?(?:your|dummy|fake|sample|insert|todo)(?:[_ -]|$|api|pass|token|secret|key)
       | (?:(?:my|the|a|an|new|old|some|test|user|db|api|access|auth|client|secret)[_ -]?){0,3}
         (?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)$ )
"""
_NON_SECRET_TEXT = """
    none null nil undefined true false yes no on off empty blank unset missing required optional hidden masked
    str string bytes text int integer number bool boolean any object varchar char secretstr securestring unknown
    invalid incorrect wrong correct expired changed reset same value default test foo bar baz auto inherit read write
    final enabled disabled include omit bearer basic await new lambda function self this not
    option options flag argument parameter requires instead when with will must from that
"""
_NON_SECRET_WORDS = frozenset(_NON_SECRET_TEXT.split())
_WORD = r"(?:[A-Z]?[a-z]{2,20}+|[A-Z]{2,12}+(?![a-z]))"
_NUMBER = r"[_./:-]v?\d{1,4}(?![^\W_])|\d{1,5}(?=[A-Z][a-z]{3})|(?:32|64|256|512)(?!\d)"
_NAME = rf"[_$@:-]{{0,2}}{_WORD}(?:[_./:-]{{0,2}}{_WORD}|{_NUMBER})*+"
_CODE = r"[\w$.?:>-]+[(\[<].*|[(\[{].*|[*&!]{1,2}[a-zA-Z_.]+|[A-Za-z_$][\w$]*(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*)+!?"


class MaskingRule(NamedTuple):
    hint: str  # A literal string in lower case. The pattern is tried only where this string starts.
    pattern: str
    find_secrets: Callable[[re.Match[str]], Iterable[Offsets]]  # Finds the secrets in a match, which may have none.


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compile a pattern on first use, because most runs need only a few of them."""
    return re.compile(pattern)


def is_placeholder(value: str) -> bool:
    """Whether the value only marks a secret's place: `${TOKEN}`, `<password>`, `your-key-here`, `null`, a path."""
    return value.lower().rstrip("?") in _NON_SECRET_WORDS or bool(regex(_PLACEHOLDER).match(value[:200]))


def is_name(value: str) -> bool:
    """Whether the value is words joined as in an identifier: `next_token`, `settings.apiKey`, `X-Auth-Token`."""
    return len(value) <= 80 and bool(regex(_NAME).fullmatch(value))


def is_code(value: str) -> bool:
    """Whether the value is a call, a subscript or an attribute. A long run with digits means a dotted key instead."""
    return bool(regex(_CODE).fullmatch(value)) and not regex(r"(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{20}").search(value)


def looks_random(value: str, min_length: int) -> bool:
    """Whether the value looks generated: it mixes digits with letters, or mixes cases without forming words."""
    if len(value) < min_length or not regex(r"[A-Za-z\d][\w+/=.~%:|!@#$^&*-]*|[+/_-][\w+/=-]{19,}").fullmatch(value):
        return False
    if is_name(value) or is_placeholder(value) or not value.isascii():
        return False
    has_digit = bool(regex(r"\d").search(value))
    return value.lower() != value.upper() if has_digit else len(value) >= 16 and value.lower() != value != value.upper()
