"""Secrets that show what they are: keys with a known prefix, JWTs and PEM private keys."""

import string
from collections.abc import Iterator

from chronicle.text.masking.values import Span, compiled, is_name, is_placeholder

_SHORTEST = 20
_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_-.").encode()
_AS_RUNS = bytes(ord("x" if byte in _KEY_CHARACTERS else " ") for byte in range(256))
_LONG_RUN = b"x" * _SHORTEST

_PREFIXED = (
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic and their imitators
    r"[sr]k_(?:live|test|prod)_[A-Za-z\d]{12,}|whsec_[A-Za-z\d+/=]{16,}",  # Stripe
    r"gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{20,}",
    r"gl(?:pat|rt|dt|ptt|cbt|oas)-[\w-]{16,}(?:\.\w\w\.\w{9})?",  # GitLab
    r"(?:xox[abcdeprs]|xapp)-[A-Za-z\d-]{15,}",  # Slack
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z\d]{16}(?![A-Za-z\d])",  # AWS
    r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w.-]{20,}[\w-]",  # Google
    r"(?:hf|npm|gsk|r8|dckr_pat|lin_api|ntn|sbp|sb_secret|nfp|pul|figd|rubygems|do[opr]_v1|glsa|glc)_[\w-]{26,}",
    r"(?:shp(?:at|ss|ca|pa)|sntry[su]|lsv2_(?:pt|sk)|pscale_(?:tkn|pw)|pcsk|phx)_[\w-]{26,}",
    r"(?:xai|pplx|tvly|nvapi|tskey|xkeysib|PMAK|NRAK|sq0(?:atp|csp)|AGE-SECRET-KEY)-[\w-]{22,}",
    r"pypi-Ag[\w-]{40,}|dapi[a-f\d]{32}|(?:SK|key-)[a-f\d]{32}(?![\w-])|ATATT[\w=-]{30,}",
    r"(?:hv[sbr]|dp\.(?:pt|st|sa))\.[\w.-]{23,}[\w-]|SG\.[\w-]{16,32}\.[\w-]{16,}",  # Vault, Doppler, SendGrid
    r"AA[\w-]{33}(?<=\d{6}:.{35})",  # Telegram, after the bot's number
    r"eyJ[\w-]{10,}(?:\.[\w-]*+(?:\.[\w-]+){1,3}|\.eyJ[\w-]*|(?P<lone>))",  # A JWT, whole or cut off
)
_KEY = rf"(?a)(?:(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=%[23][\dA-F])|(?<=\[\dm)|(?<=[\[;]\d\dm))(?:{'|'.join(_PREFIXED)})"

_PEM_EDGE = r"(BEGIN|END) [A-Z\d ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{0,5}"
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
    r"(?:(?:[rn]\\|[^A-Za-z]){1,48}?[A-Za-z\d+/]{40,}+)++|[A-Za-z\d+/=]{24,})"
)


def find(text: str) -> list[Span]:
    runs = text.encode("ascii", "replace").translate(_AS_RUNS)
    start = runs.find(_LONG_RUN)
    secrets = [] if start < 0 else list(_prefixed(text, runs, start))
    if "PRIVATE KEY" in text:
        secrets += _pem_bodies(text)
    return secrets


def _prefixed(text: str, runs: bytes, start: int) -> Iterator[Span]:
    """Only long runs of the characters that keys are made of are worth a pattern's time."""
    pattern = compiled(_KEY)
    while start >= 0:
        end = runs.find(b" ", start)
        end = len(runs) if end < 0 else end
        if compiled(r"\d|[A-Z]{2}|[A-Z][a-z][A-Z]").search(text, start, end):
            while key := pattern.search(text, start, end):
                key = pattern.match(text, key.start()) or key  # A few run on with other characters.
                start = key.end()
                if key["lone"] is None and not is_placeholder(key[0]) and not _is_wordy(key[0]):
                    yield key.span()
        start = runs.find(_LONG_RUN, max(start, end))


def _is_wordy(key: str) -> bool:
    """Such as `npm_config_registry_for_the_scope` or the style class `sk-fading-circle-2-before`."""
    return is_name(key) and key.count("_") + key.count("-") >= 3


def _pem_bodies(text: str) -> Iterator[Span]:
    done = 0
    for edge in compiled(_PEM_EDGE).finditer(text):
        if edge[1] == "BEGIN":
            if body := compiled(_PEM_BODY).match(text, edge.end()):
                yield body.span("secret")
        elif body := compiled(_PEM_BODY_BACKWARDS).match(text[done : edge.start()][::-1]):  # Its head may be cut off.
            yield edge.start() - body.end("secret"), edge.start() - body.start("secret")
        done = edge.end()
