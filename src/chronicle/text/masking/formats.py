"""Masking rules for secrets in a known format.

KEY_RULES match the secret itself: an API key with a known prefix, a JWT or a PEM private key. CREDENTIAL_RULES match
its surroundings: a URL, an HTTP header or a command line.
"""

import re
from collections.abc import Iterator

from chronicle.text.masking.rule import MaskingRule, Offsets, is_code, is_name, is_placeholder, looks_random, regex

# Space-separated key prefixes, and the pattern of what follows them.
_KEY_FORMATS = {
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
# A key starts a word, or follows an escape such as `\n`, `%3D` or an ANSI colour code.
_KEY_START = r"(?a)(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%[23][\dA-F])|(?<=\[\dm)|(?<=[\[;]\d\dm))"
_JWT = rf"{_KEY_START}eyJ[\w-]{{10,}}+(?P<rest>\.[\w-]*+(?:\.[\w-]+){{1,3}}|\.eyJ[\w-]*)?"  # It may be truncated.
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
_MAX_PEM_CHARS = 16_000

# Credentials in commands and HTTP headers.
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


def _find_key(match: re.Match[str]) -> Iterator[Offsets]:
    key = match[0]
    is_wordy = is_name(key) and key.count("_") + key.count("-") >= 3  # Such as `npm_config_registry_for_the_scope`.
    if not is_wordy and not is_placeholder(key):
        yield match.span(match.lastindex or 0)


def _find_jwt(match: re.Match[str]) -> Iterator[Offsets]:
    if match["rest"]:
        yield match.span()


def _find_pem_after(begin: re.Match[str]) -> Iterator[Offsets]:
    yield begin.span("secret")


def _find_pem_before(end: re.Match[str]) -> Iterator[Offsets]:
    """Find a private key whose BEGIN line was cut off, by matching backwards from its END line."""
    edge = end.start()
    start = max(0, edge - _MAX_PEM_CHARS)
    start = max(start, end.string.rfind("PRIVATE KEY", start, edge))
    if body := regex(_PEM_BODY_BACKWARDS).match(end.string[start:edge][::-1]):
        yield edge - body.end("secret"), edge - body.start("secret")


def _find_password(match: re.Match[str]) -> Iterator[Offsets]:
    """The password is the last group that matched, since a pattern has one group for each style of quoting."""
    if not is_placeholder(match[group := match.lastindex or 0]):
        yield match.span(group)


def _find_token(match: re.Match[str]) -> Iterator[Offsets]:
    if looks_random(match[1], 8):
        yield match.span(1)


def _find_login(match: re.Match[str]) -> Iterator[Offsets]:
    """Unlike a token, a login need not look random, because the Base64 of a short password doesn't."""
    if not (is_name(match[1]) or is_code(match[1]) or is_placeholder(match[1])):
        yield match.span(1)


def _find_cookies(header: re.Match[str]) -> Iterator[Offsets]:
    for cookie in regex(_COOKIE).finditer(header.string, *header.span(1)):
        yield from _find_login(cookie)


KEY_RULES = (
    *(
        MaskingRule(prefix.lower(), _KEY_START + re.escape(prefix) + rest, _find_key)
        for prefixes, rest in _KEY_FORMATS.items()
        for prefix in prefixes.split()
    ),
    MaskingRule("eyj", _JWT, _find_jwt),
    MaskingRule(":aa", _TELEGRAM, _find_key),
    MaskingRule("private key", _PEM_EDGE + _PEM_BODY, _find_pem_after),
    MaskingRule("-end ", rf"-END [A-Z\d ]{{0,24}}{_PEM_EDGE}", _find_pem_before),
)

CREDENTIAL_RULES = (
    MaskingRule(
        "://",
        r"""://[^\s:/"'<>\[]{0,100}:(?!\d{1,5}[/?,])([^\s/"'<>]{1,200}|[\w+/=]{1,200})@[\w\[${]""",
        _find_password,
    ),
    MaskingRule("://", r"://([\w.~%-]{20,200}+)(?::|:x-oauth-basic)?@", _find_token),
    MaskingRule("hooks.slack.com", r"hooks\.slack\.com/(?:services|workflows|triggers)/\w+/\w+/([\w/]+)", _find_token),
    MaskingRule("/api/webhooks/", r"/api/webhooks/\d{15,22}/([\w-]+)", _find_token),
    *(MaskingRule(name, rf"(?ai)(?<=[?&;-]){name}([\w%+/=-]{{20,}})", _find_token) for name in ("sig=", "signature=")),
    MaskingRule("bearer ", r"(?ai)bearer +([\w.~+/|-]*[\w+/]=*)", _find_token),
    MaskingRule("authorization", _AUTHORIZATION, _find_login),
    MaskingRule("cookie", r"""(?i)cookie[\\"']{0,3}: ?[\\"']{0,3}(\S[^\n"']*)""", _find_cookies),
    MaskingRule("identified ", r"(?i)identified (?:with \w{1,40} )?by '([^'\n]{1,200})'(?![.,])", _find_password),
    MaskingRule(
        "curl", rf"curl{_ARGUMENTS}(?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_USER_AND_PASSWORD}", _find_password
    ),
    MaskingRule("mysql", rf"mysql(?:dump|admin)? {_ARGUMENTS}-p(?!\d{{2,5}}\b){_ARGUMENT}", _find_password),
    MaskingRule("sshpass", rf"sshpass -p ?{_ARGUMENT}", _find_password),
    MaskingRule("login ", rf"login {_ARGUMENTS}-p {_ARGUMENT}", _find_password),
    MaskingRule("mongo", rf"mongo(?:sh|dump|restore|export|import) {_ARGUMENTS}-p {_ARGUMENT}", _find_password),
    MaskingRule("redis-cli", rf"redis-cli {_ARGUMENTS}-a {_ARGUMENT}", _find_password),
)
