"""What the three tables of secrets have in common."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

Span = tuple[int, int]


class Rule(NamedTuple):
    hint: str  # Plain text in lower case. The pattern is tried only where this begins.
    pattern: str
    secrets: Callable[[re.Match[str]], Iterable[Span]]  # The places of the secrets in a match, if it has any.


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """On first use: most runs need few of the patterns."""
    return re.compile(pattern)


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
_WORDS_FOR_NO_VALUE = """
    none null nil undefined true false yes no on off empty blank unset missing required optional hidden masked
    str string bytes text int integer number bool boolean any object varchar char secretstr securestring unknown
    invalid incorrect wrong correct expired changed reset same value default test foo bar baz auto inherit read write
    final enabled disabled include omit bearer basic await new lambda function self this not
    option options flag argument parameter requires instead when with will must from that
"""
_NO_VALUE = frozenset(_WORDS_FOR_NO_VALUE.split())
_WORD = r"(?:[A-Z]?[a-z]{2,20}+|[A-Z]{2,12}+(?![a-z]))"
_NUMBER = r"[_./:-]v?\d{1,4}(?![^\W_])|\d{1,5}(?=[A-Z][a-z]{3})|(?:32|64|256|512)(?!\d)"
_NAME = rf"[_$@:-]{{0,2}}{_WORD}(?:[_./:-]{{0,2}}{_WORD}|{_NUMBER})*+"
_CODE = r"[\w$.?:>-]+[(\[<].*|[(\[{].*|[*&!]{1,2}[a-zA-Z_.]+|[A-Za-z_$][\w$]*(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*)+!?"


def is_placeholder(value: str) -> bool:
    return value.lower().rstrip("?") in _NO_VALUE or bool(compiled(_PLACEHOLDER).match(value[:200]))


def is_name(value: str) -> bool:
    """Words joined as in code: `next_token`, `settings.apiKey`, `X-Auth-Token`."""
    return len(value) <= 80 and bool(compiled(_NAME).fullmatch(value))


def is_code(value: str) -> bool:
    """A call, a subscript or an attribute. A key with dots has longer pieces than code has."""
    return bool(compiled(_CODE).fullmatch(value)) and not compiled(r"(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{20}").search(value)


def looks_random(value: str, shortest: int) -> bool:
    """Made by a machine: digits among letters, or cases that follow no words."""
    if len(value) < shortest or not compiled(r"[A-Za-z\d][\w+/=.~%:|!@#$^&*-]*|[+/_-][\w+/=-]{19,}").fullmatch(value):
        return False
    if is_name(value) or is_placeholder(value) or not value.isascii():
        return False
    has_digit = bool(compiled(r"\d").search(value))
    return value.lower() != value.upper() if has_digit else len(value) >= 16 and value.lower() != value != value.upper()
