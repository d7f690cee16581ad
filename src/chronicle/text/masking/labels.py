"""Secrets that follow a label: `password: ...`, `TOKEN=...`, `"apiKey": "..."`, `パスワード：...`."""

import re
from typing import Literal

from chronicle.text.masking.values import Span, compiled, is_name, is_placeholder, looks_random

# A person chose a password, so it may be any word. A token is made by a machine. Most keys are no secret at all.
Kind = Literal["password", "token", "key"]

_LABELS: tuple[tuple[str, str, Kind], ...] = (
    ("pass", r"pass(?:word|wd|phrase|code|wort|(?<![a-z]pass))", "password"),
    ("pw", r"pw(?:d(?<!oldpwd)|(?<![a-z]pw))", "password"),
    ("secret", r"secret", "password"),
    ("token", r"token", "token"),
    ("key", r"key", "key"),
    ("auth", r"auth", "token"),
    ("credential", r"credentials?", "token"),
)
_OTHER_LABELS: tuple[tuple[str, str, Kind], ...] = (
    *((word, word, "password") for word in ("パスワード", "パスフレーズ", "暗証番号", "密码", "密碼", "비밀번호")),
    *((word, word, "token") for word in ("トークン", "シークレット", "キー", "秘密鍵", "密钥", "令牌")),
)
_ENDING = r"(?:[_-]?(?:\d{1,2}|base|value|data|prod|production|live|dev|staging|test|old|new|b64|hex))?"
_LINK = r"""(?x:
    [\\"'`*\]]{0,4} [ \t\u3000]{0,24}
    (?: :\ ?[\w\[\]|&\ ]{3,24}\ =\  | := | => | [=＝](?![=~]) | :(?!:) | ： | は ) (?:\*\*\ )?
  | ["']?\n[ \t+-]{1,24}value: | ["'],?\ "?value"?[=:] | > | \ (?:is|was|to)(?:\ now)?:?\  | \ (?=[^\s=:])
)[ \t\u3000]{0,24}"""
_VALUE = r"""(?x)
    (?:[bru]|@)? (?P<quote>\\{0,3}["'`]) (?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n\r\\])){1,4096}+) (?P=quote)
  | [「“] (?P<bracketed>[^\n\r」”]{1,200}) [」”]
  | \\{0,3}["']? (?P<bare>(?:(?![\\"'`]|</|&(?:amp;)?[\w.-]{1,40}=|[;,][\w ]{1,30}=)[!-~])++)
"""
_SECRET_KEY = (
    r"(?:api|access|secret|private|auth|signing|encryption|master|licen[sc]e|account|client|app|subscription"
    r"|service|service.role|admin|session|consumer|shared|preshared|deploy|hmac|aes|jwt)[_ .-]?$"
)
_HARMLESS = (
    r"(?:public|publishable|pub|cache|idempotency|partition|sort|primary|gpg|page|next|continuation|cursor)[_ -]?$"
)
_CODE = r"[\w$.?:>-]+[(\[<].*|[(\[{].*|[*&!]{1,2}[a-zA-Z_.]+|[A-Za-z_$][\w$]*(?:(?:[?!]?\.|->|::)[A-Za-z_]\w*)+!?"
_LINE_END = r"[ \t]*(?:\r?\n|\\n|\Z)|[ \t]+#"


def find(text: str, lowered: str) -> list[Span]:
    secrets = []
    for hint, word, kind in _LABELS if text.isascii() else _LABELS + _OTHER_LABELS:
        if hint not in lowered:
            continue
        pattern = _patterns.get(word) or _patterns.setdefault(word, compiled(f"{word}{_ENDING}(?P<link>{_LINK})"))
        done = 0
        for label in pattern.finditer(lowered):
            if label.start() >= done and (value := compiled(_VALUE).match(text, label.end())):
                secret = _secret_in(value, label, kind)
                secrets += [secret] if secret else []
                # Labels inside a short value get their turn. Inside a long one, they would cost quadratic time.
                done = value.end() if secret or len(value[0]) > 500 else done
    return secrets


_patterns: dict[str, re.Pattern[str]] = {}


def _secret_in(match: re.Match[str], label: re.Match[str], kind: Kind) -> Span | None:
    group = match.lastgroup or "bare"
    value = match[group] if group != "bare" else match[group].rstrip(".,;:)]}")
    if len(value) < 4:
        return None
    before = match.string[max(0, label.start() - 40) : label.start()]
    name = before[len(before.rstrip(_NAME_CHARACTERS)) :] + match.string[label.start() : label.start("link")]
    link = label["link"]
    in_query = link == "=" and before.rstrip(_NAME_CHARACTERS).endswith(("?", "&", ";"))
    is_setting = in_query or name.startswith("--") or (name.isupper() and link.rstrip() in ("=", ":"))
    if link.strip() in ("", "is", "was", "to", "is now", "は") and not name.startswith("--"):
        secret = _is_secret_in_prose(value, kind, link, before, is_quoted=group != "bare")
    elif kind != "password":
        secret = _is_token(value, kind, before, is_setting, is_quoted=group != "bare")
    elif group != "bare":
        secret = _is_quoted_password(value, name, is_setting)
    else:
        ends_line = bool(compiled(_LINE_END).match(match.string, match.start(group) + len(value)))
        in_config = ends_line and (
            link.strip() == "：" or (link.strip() in (":", "=") and link != " = " and _starts_line(before))
        )
        secret = _is_bare_password(value, name, is_setting or link == ">", in_config)
    return (match.start(group), match.start(group) + len(value)) if secret and not is_placeholder(value) else None


_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"


def _starts_line(before: str) -> bool:
    return not before.rpartition("\n")[2].rstrip(_NAME_CHARACTERS).strip(" \t+-*>→0123456789")


def _is_secret_in_prose(value: str, kind: Kind, link: str, before: str, is_quoted: bool) -> bool:
    if kind != "password":
        return _is_token(value, kind, before, False, is_quoted) and looks_random(value, 16)
    if link == " ":
        return not compiled(_CODE).fullmatch(value) and looks_random(value, 8)
    return " " not in value and not compiled(_CODE).fullmatch(value) and len(value) >= 6 and not is_name(value)


def _is_token(value: str, kind: Kind, before: str, is_setting: bool, is_quoted: bool) -> bool:
    if not looks_random(value, 6 if is_setting else 10) or compiled(_HARMLESS).search(before[-14:].lower()):
        return False
    if not is_quoted and not is_setting and compiled(_CODE).fullmatch(value) and not compiled(r"\w{24}").search(value):
        return False
    return (
        kind == "token" or bool(compiled(_SECRET_KEY).search(before[-14:].lower())) or (is_setting and len(value) >= 16)
    )


def _is_quoted_password(value: str, name: str, is_setting: bool) -> bool:
    if " " in value:  # Usually a form's caption or a message.
        return value == value.strip() and (is_setting or "phrase" in name.lower())
    return value.isascii() and not (is_name(value) and (value.isupper() or "password" in value.lower()))


def _is_bare_password(value: str, name: str, is_setting: bool, in_config: bool) -> bool:
    if compiled(_CODE).fullmatch(value) and not looks_random(value, 24):
        return False
    if not is_name(value):
        return not value.isdigit() or len(value) >= 6 or is_setting or in_config
    is_variable = bool(compiled(r"(?i)pass|secret|pwd").search(value)) and ("_" in value or not value.islower())
    return (is_setting or in_config) and not is_variable and not value.isupper() and name.lower() != "pass"
