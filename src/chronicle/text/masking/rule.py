"""The type of a masking rule, and the tests by which rules tell a secret from a placeholder, a name or code."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

Offsets = tuple[int, int]

# Accented, Greek and Cyrillic letters, and signs such as £. Japanese or Chinese follows a value without a space.
OTHER_CHARACTERS = r"[\u00a1-\u00aa\u00ac-\u00ba\u00bc-\u052f\u1e00-\u1eff€]"

_PLACEHOLDER = r"""(?x)
    \$\{ | \$\( | \{\{ | \#\{ | %(?:env)?\( | <% | \$[A-Z_][A-Z\d_]*(?![a-z\d]) | \$(?:[a-zA-Z_.:]+|\d)$
  | %\w+%$ | %[sdrv] | [<\[].*[>\]]$ | \{[\w.\[\]()'"!:]*\} | \W*$ | (.)\1*$
  | (?:[\^~]|[<>]=?)\d+\.\d[\d.]*$ | \d\d?\.\d\d?\.\d\d?$ | workspace: | (?:@@|__)[A-Z_]+(?:@@|__)$ | id_(?:rsa|e[cd])
  | 0x(?:[\dA-Fa-f]{1,8}U?L?|[\dA-Fa-f]{40})$ | &(?:lt|\#x3C); | (?:~|\.\.?)/
  | /(?:[a-z]+|Users|Volumes)/[\w./-]*$ | [A-Za-z]:\\ | [a-z][a-z\d+]*:// | arn:
  | .*(?:\.\.\.|…|\*\*\*|•••|\$\{|\{\{|\{[a-z_]+\}|<[\w -]{3,40}>)
  | (?i: (?:sha|md|aes|rsa|rfc|utf|base|argon|pbkdf|oauth|[ehr]s|ed|tls|cve|iso|ipv|v)-?\d[\d.-]{0,9}(?:id?|d|[bl]e)?$
       | 1password$
       | .*(?:xxxx|redacted|placeholder|example|change_?-?(?:me|this)|replace_?-?(?:me|with|this)|[_-]here$)
       | (?:.*[_ -])?(?:your|dummy|fake|sample|insert|todo)(?:[_ -]|$|api|pass|token|secret|key)
       | (?:(?:my|the|a|an|new|old|some|test|user|db|api|access|auth|client|secret)[_ -]?){0,3}
         (?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)$ )
"""
_NON_SECRET_TEXT = """
    none null nil undefined true false yes no on off empty blank unset missing required optional hidden masked
    str string bytes text int integer number bool boolean any object varchar bytea char secretstr securestring unknown
    invalid incorrect wrong correct expired changed reset same value default test foo bar baz auto inherit read write
    final enabled disabled always never include omit bearer basic await new lambda function self this not
    option options flag argument parameter requires instead when with will must from that
    password passwort kennwort senha wachtwoord parola heslo salasana adgangskode passord jelszo geslo lozinka parole
"""
_NON_SECRET_WORDS = frozenset(_NON_SECRET_TEXT.split())
_WORD = r"(?:[A-Z]?[a-z]{2,20}+|[A-Z]{2,12}+(?![a-z])|[A-Z]{3,5}(?=[A-Z][a-z]{2}))"
_NUMBER = r"[_./:-]v?\d{1,4}(?![^\W_])|\d{1,5}(?=[A-Z][a-z]{3})|(?:32|64|256|512)(?!\d)|(?<=[a-z]{3})V\d$"
_NAME_START = r"[_$@:-]{0,2}|O(?=Auth)|(?:X|Ed)25519|k(?=[A-Z][a-z]{3})"
_NAME = rf"(?:{_NAME_START}){_WORD}(?:[_./:-]{{0,2}}{_WORD}|{_NUMBER})*+"
_PRONOUNCEABLE = r"(?i)(?=.{3,16}$)[^aeiouy]{0,3}(?:[aeiouy]{1,3}+[^aeiouy]{0,4}+)+"
# A quantity, a date or time, an assignment, an address, or a word with an apostrophe.
_NOT_CHOSEN = (
    r"\d[\d.,:/TZ-]*(?:[a-z]{1,3}|[kMG]?i?(?:B|Hz)|%|-[a-z]+)?|[a-z_]+(?:\.\w+)*=.*|[\w.+-]+@[\w-]+\.[a-z.]+"
    r"|[A-Za-z]+'[a-z]+"
)
_PLAIN_WORDS = r"[¿¡]?(?:[^\W\d]|[\u0300-\u036f '’.,/()-])++[:?!*]*"
_PHRASE = r"[a-z]++\d{0,5}+(?:[_./:-][a-z]*+\d{0,5}+)++"  # Such as `my-app-tls2`.
_CODE = r"[\w$.?:>-]+[(\[<].*|[(\[{].*|[*&!+]{1,2}[a-zA-Z_.]+|[A-Za-z_$][\w$]*(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*)+!?"
_RANDOM_RUN = r"(?=[A-Za-z]{0,19}\d)[A-Za-z\d]{20}|\.(?=(?:[a-z]{0,13}\d){2})[a-z\d]{16}$"


class Secret(NamedTuple):
    start: int
    end: int
    name: str  # What kind of secret it is, such as "GitHub key".


class MaskingRule(NamedTuple):
    name: str
    hints: tuple[str, ...]  # Literal strings in lower case. The pattern is tried only where one of them starts.
    pattern: str
    find_secrets: Callable[[re.Match[str]], Iterable[Offsets]]  # Finds the secrets in a match, which may have none.


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compile a pattern on first use, because most runs need only a few of them."""
    return re.compile(pattern)


def as_ascii(value: str) -> str:
    """An ASCII value of the same shape, to judge in its place. Plain words stay, since most are translated captions."""
    if value.isascii() or regex(_PLAIN_WORDS).fullmatch(value):
        return value
    return regex(OTHER_CHARACTERS).sub(lambda one: "E" if one[0].isupper() else "e" if one[0].isalpha() else "#", value)


def is_placeholder(value: str) -> bool:
    """Whether the value only marks a secret's place: `${TOKEN}`, `<password>`, `your-key-here`, `null`, a path."""
    return value.lower().rstrip("?!:)]}>") in _NON_SECRET_WORDS or bool(regex(_PLACEHOLDER).match(value[:200]))


def is_name(value: str) -> bool:
    """Whether the value is words joined as in an identifier: `next_token`, `settings.apiKey`, `X-Auth-Token`."""
    return len(value) <= 80 and bool(regex(_NAME).fullmatch(value))


def is_wordy(value: str) -> bool:
    """Whether most of its letters form words, whatever digits and signs lie between: `uploads/2026/report1.pdf`."""
    pieces = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall(value[:200])
    letters = sum(map(len, pieces))
    in_words = sum(len(piece) for piece in pieces if regex(_PRONOUNCEABLE).fullmatch(piece))
    return letters >= 3 * len(pieces) and in_words > 0.6 * letters


def is_code(value: str) -> bool:
    """Whether the value is a call, a subscript or an attribute. A long run with digits means a dotted key instead."""
    return bool(regex(_CODE).fullmatch(value)) and not regex(_RANDOM_RUN).search(value)


def looks_random(value: str, min_length: int) -> bool:
    """Whether the value looks generated: it mixes digits with letters, or mixes cases without forming words."""
    if len(value) < min_length or not regex(r"[A-Za-z\d][\w+/=.~%:|!@#$^&*-]*|[+/_-][\w+/=-]{19,}").fullmatch(value):
        return False
    if is_name(value) or is_placeholder(value) or not value.isascii():
        return False
    has_digit = bool(regex(r"\d").search(value))
    return value.lower() != value.upper() if has_digit else len(value) >= 16 and value.lower() != value != value.upper()


def looks_chosen(value: str) -> bool:
    """Whether it looks like a password even where a word or a name would be no surprise: `hunter2`, `Otter-2026`."""
    value = as_ascii(value)
    if len(value) < 6 or " " in value or not value.isascii() or is_placeholder(value) or is_code(value):
        return False
    if regex(r"[A-Z][a-z]+(?:[_.-][A-Za-z]+)*[_.-]\d{2,4}").fullmatch(value):
        return True
    is_phrase = regex(_PHRASE).fullmatch(value) or (
        regex(r"[a-z\d]+[_./:-][\w./:-]+").fullmatch(value) and is_wordy(value)
    )
    return not (is_name(value.rstrip("?!")) or is_phrase or regex(_NOT_CHOSEN).fullmatch(value))


def looks_generated(value: str) -> bool:
    """Whether it is so random that it needs no label right beside it: both cases and digits, and hardly a word."""
    if not regex(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d|.{24})[!-~]{10,}").fullmatch(value := value[:200]):
        return False
    words = filter(regex(_PRONOUNCEABLE).fullmatch, regex(r"[A-Za-z][a-z]{3,}|[A-Z]{5,}").findall(value))
    return sum(map(len, words)) < 0.55 * len(value) and not is_name(value) and not is_placeholder(value)


def match_before(match: re.Match[str], pattern: str, reach: int = 200) -> re.Match[str] | None:
    """Search for a pattern that ends where the match starts."""
    return regex(rf"{pattern}\Z").search(match.string, max(0, match.start() - reach), match.start())


def unless_placeholder(match: re.Match[str] | None) -> Iterator[Offsets]:
    """The value is the last group that matched, since a pattern has one group for each style of quoting."""
    if match and not is_placeholder(match[group := match.lastindex or 0]):
        yield match.span(group)


def if_chosen(match: re.Match[str] | None) -> Iterator[Offsets]:
    if match and looks_chosen(match[group := match.lastindex or 0]):
        yield match.span(group)


def if_generated(match: re.Match[str] | None) -> Iterator[Offsets]:
    if match and looks_generated(match[group := match.lastindex or 0]):
        yield match.span(group)


def if_random(match: re.Match[str]) -> Iterator[Offsets]:
    if looks_random(match[group := match.lastindex or 0], 8):
        yield match.span(group)
