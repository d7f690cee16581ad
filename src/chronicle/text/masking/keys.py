"""Secrets that show what they are: keys with a known prefix, JWTs and PEM private keys."""

import re
from collections.abc import Iterator

from chronicle.text.masking.rule import Rule, Span, compiled, is_code, is_name, is_placeholder, looks_random

# Prefixes, and what follows them.
_SHAPES = {
    "sk- glpat- glrt- gldt- glptt- glcbt- gloas- GOCSPX-": r"[\w-]{20,}(?:\.\w\w\.\w{9})?",
    "sk_live_ sk_test_ rk_live_ rk_test_ ghp_ gho_ ghu_ ghs_ ghr_": r"[A-Za-z\d]{12,}",
    "whsec_": r"[A-Za-z\d+/=]{16,}",
    "xoxa- xoxb- xoxc- xoxd- xoxe- xoxp- xoxr- xoxs- xapp-": r"[A-Za-z\d-]{15,}",
    "AKIA ASIA ABIA ACCA": r"[A-Z\d]{16}(?![A-Za-z\d])",
    "AIza ATATT pypi-Ag": r"[\w-]{30,}(?:=\w{8})?",
    "github_pat_ hf_ npm_ gsk_ r8_ dckr_pat_ lin_api_ ntn_ sbp_ sb_secret_ nfp_ figd_ rubygems_": r"[\w-]{26,}",
    "dop_v1_ doo_v1_ glsa_ glc_ shpat_ shpss_ shpca_ sntrys_ sntryu_ lsv2_ pscale_ pcsk_ phx_": r"[\w-]{26,}",
    "xai- pplx- tvly- nvapi- tskey- xkeysib- PMAK- NRAK- sq0atp- sq0csp- AGE-SECRET-KEY-": r"[\w-]{22,}",
    "dapi key-": r"[a-f\d]{32}(?![\w-])",
    "ya29. hvs. hvb. dp.pt. dp.st. dp.sa.": r"[\w-]{1,4096}+(?:\.[\w-]+){0,2}(?<=[\w.-]{24})",
    "SG.": r"[\w-]{16,32}\.[\w-]{16,}",
}
# A key begins a word, or follows an escape: `\n`, `%3D` or a terminal's colour.
_START = r"(?a)(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%[23][\dA-F])|(?<=\[\dm)|(?<=[\[;]\d\dm))"
_JWT = rf"{_START}eyJ[\w-]{{10,}}+(?P<rest>\.[\w-]*+(?:\.[\w-]+){{1,3}}|\.eyJ[\w-]*)?"  # Whole or cut off.
_TELEGRAM = r"(?a)(?<=\d{6}):(AA[\w-]{33,})"

_PEM_EDGE = r"PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_PEM_FIELDS = r"(?:(?:[^A-Za-z]|\\[rn]){1,24}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,80}){0,4}+"
# Between two lines of a key there may be escapes, quotes, a diff's signs or line numbers, but no words.
_PEM_GAP = r"(?:\\{1,4}+[rn]|[^A-Za-z\\]|\\(?![rn])){0,48}?"
_PEM_BODY = (
    rf"{_PEM_FIELDS}{_PEM_GAP}(?P<secret>[A-Za-z\d+/]{{24,}}+=*(?:{_PEM_GAP}[A-Za-z\d+/]{{24,}}+=*)*+"
    rf"(?:(?:{_PEM_GAP}[A-Za-z\d+/=]{{1,23}}+(?={_PEM_GAP}(?:=\S{{4}}\s+)?-----END))"
    r"|(?:\s|\\[rn]){1,4}[A-Za-z\d+/=]{1,23}+(?=\Z|\.\.\.|…))?)"
)
_PEM_BODY_BACKWARDS = (
    r"(?:[rn]\\|[^A-Za-z=]){0,48}+(?P<secret>[A-Za-z\d+/=]{0,76}+"
    r"(?:(?:[rn]\\|[^A-Za-z]){1,48}?[A-Za-z\d+/]{16,}+)++|[A-Za-z\d+/=]{24,})"
)
_LONGEST_PEM = 16_000


def _key(match: re.Match[str]) -> Iterator[Span]:
    key = match[0]
    is_wordy = is_name(key) and key.count("_") + key.count("-") >= 3  # Such as `npm_config_registry_for_the_scope`.
    if not is_wordy and not is_placeholder(key):
        yield match.span(match.lastindex or 0)


def _jwt(match: re.Match[str]) -> Iterator[Span]:
    if match["rest"]:
        yield match.span()


def _pem_after(begin: re.Match[str]) -> Iterator[Span]:
    yield begin.span("secret")


def _pem_before(end: re.Match[str]) -> Iterator[Span]:
    """For a key whose head was cut off."""
    edge = end.start()
    start = max(0, edge - _LONGEST_PEM)
    start = max(start, end.string.rfind("PRIVATE KEY", start, edge))
    if body := compiled(_PEM_BODY_BACKWARDS).match(end.string[start:edge][::-1]):
        yield edge - body.end("secret"), edge - body.start("secret")


KEY_RULES = (
    *(
        Rule(prefix.lower(), _START + re.escape(prefix) + rest, _key)
        for prefixes, rest in _SHAPES.items()
        for prefix in prefixes.split()
    ),
    Rule("eyj", _JWT, _jwt),
    Rule(":aa", _TELEGRAM, _key),
    Rule("private key", _PEM_EDGE + _PEM_BODY, _pem_after),
    Rule("-end ", rf"-END [A-Z\d ]{{0,24}}{_PEM_EDGE}", _pem_before),
)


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


CREDENTIAL_RULES = (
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
