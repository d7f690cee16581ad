"""Secrets that are known by their place: in a URL, an HTTP header or a command's arguments."""

import re
from collections.abc import Iterator

from chronicle.text.masking.rule import Rule, Span, compiled
from chronicle.text.masking.values import is_code, is_name, is_placeholder, looks_random

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`;|\\-][^\s"'`;|\\]*))"""
_USER_AND_PASSWORD = (
    r"""(?:"[^\s:"]{0,100}:([^"\n]{1,200})"|'[^\s:']{0,100}:([^'\n]{1,200})'|[^\s:]{0,100}:([^\s"'`;|\\]+))"""
)
_ARGUMENTS = r"(?:[^\n|;]|(?<=\\)\n){0,300}?(?<=\s)"
_AUTHORIZATION = (
    r"""(?ai)authorization(?:[\\"'\]]{0,4} ?[:=]|["'],(?= ?["']\w+ ))"""
    r"""[ \\"']{0,5}(?:[a-z-]{3,12} +)?([\w.~+/:|-]{7,}[\w+/]=*)"""
)
_COOKIE = r"(?ai)(?:sess|sid|auth|jwt|remember|csrf|xsrf)[\w.-]{0,30}=([\w%.~+/:=|-]{12,})"


# In each pattern, the value is the last group that matched.
def _password(match: re.Match[str]) -> Iterator[Span]:
    if not is_placeholder(match[group := match.lastindex or 0]):
        yield match.span(group)


def _token(match: re.Match[str]) -> Iterator[Span]:
    if looks_random(match[1], 8):
        yield match.span(1)


def _login(match: re.Match[str]) -> Iterator[Span]:
    """Unlike a token, it need not look random: the Base64 of a short password does not."""
    if not (is_name(match[1]) or is_code(match[1]) or is_placeholder(match[1])):
        yield match.span(1)


def _cookies(header: re.Match[str]) -> Iterator[Span]:
    for cookie in compiled(_COOKIE).finditer(header.string, *header.span(1)):
        yield from _login(cookie)


RULES = (
    Rule("://", r"""://[^\s:/"'<>\[]{0,100}:(?!\d{1,5}[/?,])([^\s/"'<>]{1,200}|[\w+/=]{1,200})@[\w\[${]""", _password),
    Rule("://", r"://([\w.~%-]{20,200}+)(?::|:x-oauth-basic)?@", _token),
    Rule("hooks.slack.com", r"hooks\.slack\.com/(?:services|workflows|triggers)/\w+/\w+/([\w/]+)", _token),
    Rule("/api/webhooks/", r"/api/webhooks/\d{15,22}/([\w-]+)", _token),
    *(Rule(name, rf"(?ai)(?<=[?&;-]){name}([\w%+/=-]{{20,}})", _token) for name in ("sig=", "signature=")),
    Rule("bearer ", r"(?ai)bearer +([\w.~+/|-]*[\w+/]=*)", _token),
    Rule("authorization", _AUTHORIZATION, _login),
    Rule("cookie", r"""(?i)cookie[\\"']{0,3}: ?[\\"']{0,3}(\S[^\n"']*)""", _cookies),
    Rule("identified ", r"(?i)identified (?:with \w{1,40} )?by '([^'\n]{1,200})'(?![.,])", _password),
    Rule("curl", rf"curl{_ARGUMENTS}(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_USER_AND_PASSWORD}", _password),
    Rule("mysql", rf"mysql(?:dump|admin)? {_ARGUMENTS}-p(?!\d{{2,5}}\b){_ARGUMENT}", _password),
    Rule("sshpass", rf"sshpass -p ?{_ARGUMENT}", _password),
    Rule("login ", rf"login {_ARGUMENTS}-p {_ARGUMENT}", _password),
    Rule("mongo", rf"mongo(?:sh|dump|restore|export|import) {_ARGUMENTS}-p {_ARGUMENT}", _password),
    Rule("redis-cli", rf"redis-cli {_ARGUMENTS}-a {_ARGUMENT}", _password),
)
