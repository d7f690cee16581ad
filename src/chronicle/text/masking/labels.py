"""Masking rules for secrets that follow a label: `password: ...`, `TOKEN=...`, `"apiKey": "..."`, `パスワード：...`."""

import re
import string
from collections.abc import Iterator
from functools import partial
from typing import Literal

from chronicle.text.masking.rule import MaskingRule, Offsets, is_code, is_name, is_placeholder, looks_random, regex

# The kind of label sets how much evidence is needed. A password is chosen by a human, so it may be any word. A token
# must look random. A key needs a telling name as well, because most things called `key` are not secret.
_LabelKind = Literal["password", "token", "key"]

# The rule's hint, the pattern of the label's last word, and the kind of label.
_LABELS: tuple[tuple[str, str, _LabelKind], ...] = (
    ("pass", r"pass(?:word|wd|phrase|code|wort|(?<![a-z]pass))", "password"),
    ("pw", r"pw(?:d(?<!oldpwd)|(?<![a-z]pw))", "password"),
    ("secret", r"secret", "password"),
    ("token", r"token", "token"),
    ("key", r"key", "key"),
    ("auth", r"auth", "token"),
    ("credential", r"credentials?", "token"),
    ("パス", "パス(?:ワード|フレーズ|コード)", "password"),
    ("暗証", "暗証番号", "password"),
    ("密", "密[码碼]", "password"),
    ("비밀", "비밀번호", "password"),
    ("トークン", "トークン", "token"),
    ("シークレット", "シークレット", "token"),
    ("キー", r"キー(?:(?<=apiキー)|(?<=api キー)|(?<=[スト密証]キー))", "token"),
    ("密", "密[鍵钥]", "token"),
    ("令牌", "令牌", "token"),
)
_LABEL_SUFFIX = r"(?:[_-]?(?:\d{1,2}|base|value|data|prod|production|live|dev|staging|test|old|new|b64|hex))?"
# What joins a label to its value.
_LINK = r"""
    [\\"'`*\]]{0,4}+ [ \t\u3000]{0,24}+
    (?: :\ ?[\w\[\]|&\ ]{3,24}\ =\  | := | => | [=＝](?![=~]) | :(?!:) | ： ) (?:\*\*\ )?
  | ["']?\r?\n[ \t+-]{1,24}value: | ["'],?\ "?value"?[=:] | >(?=[^<]{1,200}</)       # Name and value pairs, and XML
  | (?<=(?-i:[A-Z]))["'],(?=\ ?["'][^"'\n]{1,200}["']\ ?\))                   # A call: define('DB_PASSWORD', '...')
  | (?P<prose> \ (?:is|was|to)(?:\ now)?:?\  | \ ?[は是] | \ (?=[^\s=:]) )
"""
# These lookaheads reject most labels in code and prose before the slower checks in Python.
_MAY_BE_PASSWORD = r"(?=\S{4}|[\"'`「“])"
_MAY_BE_TOKEN = r"""(?=[\\"'`「“]{0,4}+(?:[bru@]["'])?(?:[!#-&(-/:=@^_|~a-z]{0,15}+\d|[!#-&(-/:=@^_|~a-z]{16}))"""
_VALUE = r"""
    [bru@]? (?P<quote>\\{0,3}["'`]) (?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n\r\\])){1,4096}+) (?P=quote)
  | [「“] (?P<bracketed>[^\n\r」”]{1,200}) [」”]
  | \\{0,3}["']? (?P<bare>(?:(?![\\"'`]|</|&(?:amp;)?[\w.-]{1,40}=|[;,][\w ]{1,30}=)[!-~])++)
"""
_SECRET_KEY_PREFIX = (
    r"(?:api|access|secret|private|auth|signing|encryption|master|licen[sc]e|account|client|app|subscription"
    r"|service|service.role|admin|session|consumer|shared|deploy|hmac|aes|jwt)[_ .-]?$"
)
_HARMLESS_PREFIX = (
    r"(?:pub|public|public.?key|publishable|cache|idempotency|partition|sort|gpg|page|next|continuation|cursor)[_ -]?$"
)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"


class _LabelledValue:
    """A label and its value, with the surrounding text that shows whether the value is a secret."""

    def __init__(self, match: re.Match[str]) -> None:
        group = match.lastgroup or "bare"
        self.text = match.string
        self.is_quoted = group != "bare"
        self.value = match[group] if self.is_quoted else match[group].rstrip(".,;:)]}")
        self.span = match.start(group), match.start(group) + len(self.value)
        self.link = match["link"]
        self.before = self.text[max(0, match.start() - 48) : match.start()]
        self.before_name = self.before.rstrip(_NAME_CHARACTERS)
        self.name = self.before[len(self.before_name) :] + self.text[match.start() : match.start("link")]
        self.is_prose = bool(match["prose"]) and not self.name.startswith("--")

    def is_secret(self, kind: _LabelKind) -> bool:
        if len(self.value) < 4 or is_placeholder(self.value):
            return False
        if kind != "password":
            return self._is_token() and (kind == "token" or self._is_secret_key())
        if self.is_prose:
            return self._is_password_in_prose()
        return self._is_quoted_password() if self.is_quoted else self._is_bare_password()

    def _is_setting(self) -> bool:
        """Whether this is an environment variable, an option or a URL parameter, where even a bare word is a value."""
        if self.name.isupper() and (self.link.rstrip() in ("=", ":") or "value" in self.link):
            return True
        if self.name.startswith("--"):
            return self.link in ("=", " ")
        return self.link == "=" and self.before_name.endswith(("?", "&", ";"))

    def _is_line_of_config(self) -> bool:
        starts_line = not self.before_name.rpartition("\n")[2].strip(" \t+-*>→0123456789")
        ends_line = regex(r"[ \t]{0,9}(?:\r?\n|\\n|\Z| #)").match(self.text, self.span[1])
        return bool(ends_line) and starts_line and self.link.rstrip() in (":", "=")

    def _is_token(self) -> bool:
        # Django's secret keys contain punctuation.
        value = regex(r"[()?,;]").sub("", self.value) if self.is_quoted else self.value
        if not looks_random(value, 16 if self.is_prose else 6 if self._is_setting() else 10):
            return False
        if regex(_HARMLESS_PREFIX).search(self.before[-14:].lower()):
            return False
        is_type = regex(r"[a-z](?:Key|Token)").search(self.value)  # Such as `Ed448PrivateKey`.
        return self.is_quoted or not (is_type or is_code(self.value))

    def _is_secret_key(self) -> bool:
        is_qualified = regex(_SECRET_KEY_PREFIX).search(self.before[-14:].lower())
        return bool(is_qualified) or (self._is_setting() and len(self.value) >= 16)

    def _is_password_in_prose(self) -> bool:
        if " " in self.value or is_code(self.value) or self.name.lower() == "pass":
            return False
        if self.link == " ":
            return looks_random(self.value, 8)
        return len(self.value) >= 6 and (self.is_quoted or not is_name(self.value))

    def _is_quoted_password(self) -> bool:
        if " " in self.value:  # Usually a form's caption or a message.
            return self.value == self.value.strip() and (self._is_setting() or "phrase" in self.name.lower())
        is_field_name = is_name(self.value) and (self.value.isupper() or "password" in self.value.lower())
        return self.value.isascii() and not is_field_name

    def _is_bare_password(self) -> bool:
        if is_code(self.value):
            return False
        is_literal = self._is_setting() or self._is_line_of_config() or self.link.strip() in (">", "：")
        if not is_name(self.value):
            return is_literal or (len(self.value) >= 6 and not regex(r"[a-z]_[a-z_]+").fullmatch(self.value))
        is_variable = regex(r"(?i:pass(?:word|wd)?|secret|pwd)(?:$|[A-Z_])").search(self.value) or self.value.isupper()
        return is_literal and self.name.lower() != "pass" and not (is_variable and not self._is_setting())


def _find_secret(kind: _LabelKind, match: re.Match[str]) -> Iterator[Offsets]:
    labelled = _LabelledValue(match)
    if labelled.is_secret(kind):
        yield labelled.span


def _label_pattern(word: str, kind: _LabelKind) -> str:
    lookahead = _MAY_BE_PASSWORD if kind == "password" else _MAY_BE_TOKEN
    return rf"(?ai:{word}{_LABEL_SUFFIX}(?P<link>(?x:{_LINK}))[ \t\u3000]{{0,24}}+{lookahead})(?x:{_VALUE})"


LABEL_RULES = tuple(
    MaskingRule(hint, _label_pattern(word, kind), partial(_find_secret, kind)) for hint, word, kind in _LABELS
)
