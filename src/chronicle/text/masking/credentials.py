"""Secrets that are known by their place: in a URL, an HTTP header or a command's arguments."""

from collections.abc import Callable

from chronicle.text.masking.values import Span, compiled, is_name, is_placeholder, looks_random

_ARGUMENT = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`;|\\-][^\s"'`;|\\]*))"""
_SAME_COMMAND = r"(?:[^\n|;]|(?<=\\)\n){0,300}?"


def _is_password(value: str) -> bool:
    return not is_placeholder(value)


def _is_token(value: str) -> bool:
    return looks_random(value, 8)


def _is_session(value: str) -> bool:
    return not is_name(value) and not is_placeholder(value)


# A substring that must be there, a pattern for the lower-case text whose last group is the value, and its test.
_Place = tuple[str, str, Callable[[str], bool]]
_IN_URLS: tuple[_Place, ...] = (
    ("@", r"""://[^\s:/@"'<>\[]{0,100}:(?!\d{1,5}[/?,])([^\s/"'<>]{1,200}|[\w+/=]{1,200})@[\w\[${]""", _is_password),
    ("@", r"://([\w.~%-]{20,200})(?::|:x-oauth-basic)?@", _is_token),
    ("hooks", r"hooks\.slack\.com/(?:services|workflows|triggers)/\w+/\w+/([\w/]+)", _is_token),
    ("hooks", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]+)", _is_token),
    ("sig", r"sig(?<=[?&;-]sig)(?:nature)?=([\w%+/=-]{20,})", _is_token),
)
_IN_COMMANDS: tuple[_Place, ...] = (
    (
        "curl",
        rf"""curl{_SAME_COMMAND}\s(?:-[a-z]{{0,4}}u ?|--(?:proxy-)?user[ =])"""
        r"""(?:"[^\s:"]{0,100}:([^"\n]{1,200})"|'[^\s:']{0,100}:([^'\n]{1,200})'|[^\s:]{0,100}:([^\s"'`;|\\]+))""",
        _is_password,
    ),
    ("mysql", rf"mysql(?:dump|admin)? (?:{_SAME_COMMAND}\s)??-p(?!\d{{2,5}}\b){_ARGUMENT}", _is_password),
    ("sshpass", rf"sshpass -p ?{_ARGUMENT}", _is_password),
    ("login", rf"login (?:{_SAME_COMMAND}\s)??-p {_ARGUMENT}", _is_password),
    ("mongo", rf"mongo(?:sh|dump|restore|export|import) (?:{_SAME_COMMAND}\s)??-p {_ARGUMENT}", _is_password),
    ("redis-cli", rf"redis-cli (?:{_SAME_COMMAND}\s)??-a {_ARGUMENT}", _is_password),
)
_ANYWHERE: tuple[_Place, ...] = (
    ("bearer ", r"bearer +([\w.~+/|-]*[\w+/]=*)", _is_token),
    (
        "authorization",
        r"""authorization[\\"'\]]{0,4} ?[:=,][ \\"']{0,5}(?:[a-z-]{3,12} +)?([\w.~+/:|-]{8,}=*)""",
        _is_session,
    ),
    ("identified ", r"identified (?:with \w{1,40} )?by '([^'\n]{1,200})'", _is_password),
)
_COOKIE_HEADER = r"""cookie[\\"']{0,3}: ?[\\"']{0,3}(\S[^\n"']*)"""
_COOKIE = r"(?:sess|sid|auth|jwt|remember|csrf|xsrf)[\w.-]{0,30}=([\w%.~+/:=|-]{12,})"


def find(text: str, lowered: str) -> list[Span]:
    places = _ANYWHERE
    if "://" in text:
        places += _IN_URLS
    if " -" in text:
        places += _IN_COMMANDS
    secrets = []
    for hint, pattern, is_secret in places:
        if hint in lowered:
            for match in compiled(pattern).finditer(lowered):
                start, end = match.span(match.lastindex or 0)
                if is_secret(text[start:end]):
                    secrets.append((start, end))
    if "cookie" in lowered:
        for header in compiled(_COOKIE_HEADER).finditer(lowered):
            cookies = (cookie.span(1) for cookie in compiled(_COOKIE).finditer(lowered, *header.span(1)))
            secrets += [(start, end) for start, end in cookies if _is_session(text[start:end])]
    return secrets
