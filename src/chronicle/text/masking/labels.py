"""Masking rules for secrets that follow a label: `password: ...`, `TOKEN=...`, `"apiKey": "..."`, `パスワード：...`."""

import re
import string
from collections.abc import Iterator
from typing import Literal

from chronicle.text.masking.rule import (
    OTHER_CHARACTERS,
    MaskingRule,
    Offsets,
    as_ascii,
    is_code,
    is_name,
    is_placeholder,
    is_wordy,
    looks_chosen,
    looks_generated,
    looks_random,
    regex,
)

# The kind of label sets how much evidence is needed. A password is chosen by a human, so it may be any word. So may a
# `pass` or a `secret`, if the rest of the name shows that it is no test result or resource. A token must look random.
# A key must be long or have a telling name as well, because most things called `key` are not secret.
_LabelKind = Literal["password", "pass", "secret", "token", "key"]

# A label's last word. The group that it is in names its kind.
_PASSWORD_WORDS = (
    r"(?P<password>pass(?:word|wd|phrase|code|wort)|ps?wd(?<!oldpwd)|pw|(?<=mot de )passe|contraseña|senha|(?u:пароль)"
    r"|パス(?:ワード|フレーズ|コード)|暗証番号|密[码碼]|비밀번호)|(?P<pass>(?<!-- )pass|psk)|(?P<secret>secret)"
)
_PASSWORD_HINTS = "pass,pw,pswd,psk,secret,contraseña,senha: ,пароль,パス,暗証,密码,密碼,비밀"
_TOKEN_WORDS = (
    r"(?P<token>token|auth|cred(?:ential)?|(?<![a-z])pat(?![a-z])|jwt|_api|_pk|トークン|シークレット|令牌|密[鍵钥]"
    r"|キー(?:(?<=apiキー)|(?<=api キー)|(?<=[スト密証]キー)))|(?P<key>key)"
)
_TOKEN_HINTS = "token,auth,cred,pat:,pat=,pat ,jwt,_api=,_pk=,key,トークン,シークレット,令牌,密鍵,密钥,キー"
# A label may go on with a word that leaves its meaning alone, or with any other, as in `API_KEY_MAPS`.
_LABEL_END = r"""
    (?: [_ -]?\d{1,2} | [_-]?(?:s|string|base|value|data|prod|production|live|dev|staging|test|old|new|b64|hex)
      | (?P<suffix>_[a-z\d_]{2,24}+) )?
"""
_NEW_LINE = r"(?:\r?\n|\\n)[ \t+-]{0,40}+(?:\d{1,6}[\t→][ \t]{0,40}+)?"  # Also in a diff, or behind a line number.
# What joins a label to its value. The named ways are common in harmless text too, so they need more evidence.
_LINK = r"""
    (?P<block> ["']?:\ [|>][+-]?\d? (?:\ {1,9}\#[^\n]{0,80})? NEW_LINE )          # A YAML block scalar
  | (?P<below> ["*]{0,2} (?::\*{0,2}|\ =(?:\ \()?) \ ? (?:NEW_LINE(?:```\w{0,9})?){1,3}
               (?=[^\s:]{6,400}+(?:\r?\n|\Z)) )                                   # Alone on the next line
  | (?P<default> :-(?=[^\s}]{1,200}\}) | ["']?\]?\)?\ (?:\|\||\?\?|or|[=!]==?)\ (?=["']) )  # Or a comparison
  | [\\"'`*\]]{0,4}+ (?:\[\d{0,3}\]|(?:\ as)?\ string)? [ \t\u3000]{0,24}+        # An assignment, maybe with a type
    (?: :\ ?[\w\[\]|&\ ]{3,24}\ =\  | := | => | <-\  | [=＝](?![=~]) | :(?!:)(?:\ (?:&|!!)\w{1,30}\ )? | ： )
    (?:\*\*\ )?
  | ["']?NEW_LINE value: | ["'],?\ (?:"|\w{1,9}:)?value"?[=:]                    # A pair of name and value
  | >(?=[^<]{1,200}</) | ><!\[CDATA\[ | </(?:key|name)>\s{0,24}<(?:string|value)> # XML
  | "\ \{[^{}]{0,200}?\ default\ {1,12}=                                          # A Terraform variable
  | (?<=(?-i:[A-Z]))["'],(?=\ ?["'][^"'\n]{1,200}["']\ ?\))                       # define('DB_PASSWORD', '...')
  | (?P<call> (?:\(|["'],\ ?|["']\)\.(?:fill|type)\() (?=\\?["'][^"'\n]{1,200}["']\ ?\)) | ">(?=[^<]{1,200}</) )
  | (?P<prose>
        (?: \ (?:(?:is\ )?set\ to|is|was|to|\w{4,6}\ be|ist|es|est|-|\||→)(?:\ now)?:? | 's
          | \ \([^()\n]{1,30}\)(?::|\ is) ) \ (?=\S{6})(?!generated)
      | \ (?:for|of|on|to|in|at|from|I|we|you|is\ generated)\ (?:[^\n.,;]|\.\w){1,60}?(?:\ is:?|\ was|:|\ =)[ ]
      | \ ?[は是] | \ (?=[^\s=:]{4})(?!(?:for|is|was|the|and|that|with|from)\ ) )
""".replace("NEW_LINE", _NEW_LINE)
# These lookaheads reject most labels in code and prose before the slower checks in Python.
_MAY_BE_PASSWORD = r"(?=\S{4}|[\"'`「“])"
_MAY_BE_TOKEN = (
    r"""(?=[\\"'`「“]{0,4}+(?:(?:[bru@]|[\w.:\[\]]{4,24}\()["'])?"""
    r"(?:[!#-&(-/:=@^_|~a-z]{0,15}+\d|[!#-&(-/:=@^_|~a-z]{16}))"
)
_VALUE = r"""
    (?: [bruN@] | ""(?=") | ''(?=')
      | (?:\[\]byte|Secret(?:Str)?|Some|String::from|Buffer\.from|\w{1,9}\.String|Encoding\.\w{4,5}\.GetBytes)\( )?
    (?P<quote>\\{0,3}["'`]) (?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n\r\\])){1,4096}+) (?P=quote)
  | [「“] (?P<bracketed>[^\n\r」”]{1,200}) [」”]
  | (?<==)\{ (?P<braced>[^\s{}]{1,200}) \}(?=;)
  | \\{0,3}["']?
    (?P<bare>(?:(?![\\"'`]|</|\]\]>|&(?:amp;)?[\w.-]{1,40}=|[;,][\w ]{1,30}=|,[\w.]{1,30}[:(=])[!-~]|OTHER)++)
""".replace("OTHER", OTHER_CHARACTERS)
_MORE_OF_BLOCK = rf"(?:{_NEW_LINE}(?<=[ \t])[\w+/=.-]{{4,}}+(?=\r?\n|\\n|\Z))*+"

# What the words before a label's last word say about it.
_SECRET_PREFIX = (
    r"(?:api|access|secret|private|auth|signing|encryption|master|licen[sc]e|account|client|app|subscription|webhook"
    r"|service|service.role|admin|session|consumer|shared|deploy|hmac|aes|jwt|unseal|cookie)[_ .-]?$"
)
_ACCOUNT_PREFIX = (
    r"(?:db|database|sql|pg|postgres|mongo|redis|mq|smtp|mail|ftp|ssh|ldap|bind|vpn|wifi|user|admin|root|login|auth"
    r"|become|sudo|require|store|key|new|old|my)[_ .-]?$"
)
_HARMLESS_TOKENS = "pub|public|public.?key|publishable|page|next|continuation|cursor|unexpected|get"
_HARMLESS_PREFIXES: dict[_LabelKind, str] = {
    "password": "get",
    "pass": "get|ask|by|low|high|band|render|total|num",
    "secret": "get|existing|pull|tls",
    "token": _HARMLESS_TOKENS,
    "key": f"{_HARMLESS_TOKENS}|site|cache|idempotency|partition|sort|row|object|dedupe?|hash|host|socket|gpg|recv",
}
_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_CAPTION_PREFIX = r"(?:show|hide|toggle|forgot|reset|change|confirm|enter|invalid|wrong|icon|label)[_.-]?$"
_HARMLESS_SUFFIX = (
    r"_(?:ids?|hash|sha\d*|digest|fingerprint|name|file|path|url|arn|ref|hint|prefix|pub|public|version)$"
)
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_UUID = r"(?i)[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}"


class _LabelledValue:
    """A label and its value, with the surrounding text that shows whether the value is a secret."""

    def __init__(self, match: re.Match[str]) -> None:
        group = match.lastgroup or "bare"
        self.match, self.link = match, match["link"]
        self.is_quoted = group != "bare"
        self.value = as_ascii(match[group] if self.is_quoted else match[group].rstrip(".,;:)]}"))
        self.span = match.start(group), match.start(group) + len(self.value)
        self.before = match.string[max(0, match.start() - 48) : match.start()]
        self.before_name = self.before.rstrip(_NAME_CHARACTERS)
        self.prefix = self.before[len(self.before_name) :]
        self.name = self.prefix + match.string[match.start() : match.start("link")]

    def is_secret(self, kind: _LabelKind) -> bool:
        if len(self.value) < 4 or is_placeholder(self.value) or self._is_other_syntax():
            return False
        if regex(rf"{_WORD_START}(?i:{_HARMLESS_PREFIXES[kind]})[_ -]?$").search(self.before[-16:]) and not (
            kind in ("password", "secret") and looks_generated(self.value)
        ):
            return False
        if suffix := self.match["suffix"]:
            is_telling = kind != "pass" and not self.match["prose"] and not is_wordy(self.value)
            if not is_telling or regex(_HARMLESS_SUFFIX).search(suffix.lower()) or not looks_random(self.value, 10):
                return False
        if kind == "token":
            return self._is_token() or (self.name == "masterauth" and self._is_password())
        if kind == "key":
            return self._is_token() and (self._follows(_SECRET_PREFIX) or self._is_long_key())
        return self._is_password() and self._fits_label(kind)

    def _is_other_syntax(self) -> bool:
        """Whether the link is a pipe outside a table, or the colon of a line from grep or /etc/passwd."""
        if self.link == " | ":
            return "|" not in self.before.rpartition("\n")[2] and not looks_generated(self.value)
        return self.link == ":" and bool(regex(r"(?<=:)(?:x|\d{1,5}):").match(self.match.string, self.span[0]))

    def _follows(self, prefix: str) -> bool:
        return bool(regex(prefix).search(self.before[-14:].lower()))

    def _is_setting(self) -> bool:
        """Whether this is an environment variable, an option or a URL parameter, where even a bare word is a value."""
        if self.name.isupper() and (self.link.rstrip() in ("=", ":", ":-") or "value" in self.link):
            starts_sentence = self.link == ":" and regex(r" [a-z]+ [a-z]").match(self.match.string, self.span[1])
            return not starts_sentence
        if regex(r"--?[A-Za-z]").match(self.name) and self.link in ("=", " "):
            return not (self.value.startswith("-") or self.before_name.endswith("the "))
        if self.link == " ":  # SQL, a C macro, a Dockerfile, .netrc, or a directive such as `requirepass`.
            is_directive = self.name.islower() and self._follows(_ACCOUNT_PREFIX) and self.prefix and self._fills_line()
            is_netrc = self.name == "password" and regex(r"(?s)machine .*\slogin \S+\s+$").search(self.before)
            return bool(is_directive or is_netrc) or (self.name.isupper() and (self.is_quoted or "ENV " in self.before))
        # The pairs of a connection string have spaces between them, where a call's arguments have commas.
        follows_pair = regex(r"\b(?:host|port|dbname|user(?:name)?)=[^\s,]+ $").search(self.before_name)
        return self.link == "=" and (self.before_name.endswith(("?", "&", ";")) or bool(follows_pair))

    def _fills_line(self) -> bool:
        starts_line = not self.before_name.rpartition("\n")[2].strip(" \t+-*>→0123456789")
        return starts_line and bool(regex(r"[ \t]{0,9}(?:\r?\n|\\n|\Z| #)").match(self.match.string, self.span[1]))

    def _is_token(self) -> bool:
        # Django's secret keys contain punctuation.
        value = regex(r"[()?,;]").sub("", self.value) if self.is_quoted else self.value
        is_setting = self._is_setting()
        if not looks_random(value, 6 if is_setting else 16 if self.match["prose"] or self.match["below"] else 10):
            return False
        if not is_setting and (self.match["call"] or regex(r"[_./:-]").search(value)) and is_wordy(value):
            return False
        is_type = regex(r"[a-z](?:Key|Token)").search(self.value)  # Such as `Ed448PrivateKey`.
        return self.is_quoted or not (is_type or is_code(self.value))

    def _is_long_key(self) -> bool:
        """Whether a key whose name tells nothing is still too long and random to be anything but a secret."""
        if is_wordy(self.value) or regex(r"[:.].*[:./]|-[a-f\d]{32}|\.[a-z]{2,4}$").search(self.value):
            return False
        if self._is_setting():
            return len(self.value) >= 16
        is_id = regex(_UUID if self.prefix else r"[a-f\d-]+").fullmatch(self.value)
        return len(self.value) >= 24 and not is_id

    def _fits_label(self, kind: _LabelKind) -> bool:
        """Whether the label of what could be a password is one, unlike `--- PASS:`, `low_pass` or `imageSecret`."""
        if kind == "secret":
            is_quoted_value = self.is_quoted and self.link != " "  # Unlike kubectl's `secret "db2" not found`.
            is_telling = is_quoted_value or self.name.isupper() or self._follows(_SECRET_PREFIX)
            return is_telling or (looks_generated if self.match["prose"] else looks_chosen)(self.value)
        if kind == "password":
            return not (self.name.lower() == "pwd" and self.value.startswith("/"))
        if self._follows(_ACCOUNT_PREFIX) and self.prefix:
            return True
        if regex(r"Test|Example|Fuzz|Benchmark|test|[\d.]+$|.*:(?:\d+$|/)").match(self.value) or self.before.endswith(
            "-- "
        ):
            return False
        is_beside_user = regex(r"(?i)\b(?:user|login)").search(self.before)
        if self.match["prose"] and not self._is_setting() and (self.is_quoted or not is_beside_user):
            return looks_generated(self.value) and self.value.isalnum()  # It is mostly the verb: "pass `--force`".
        if self._is_setting() and self.link == "=" and self.prefix.endswith("_"):
            return True
        is_assigned = self.is_quoted or self.link == "=" or (self.name.islower() and self._fills_line())
        is_likely = is_beside_user or (is_assigned and not self.prefix) or self.prefix == "--"
        return looks_chosen(self.value) if is_likely else looks_generated(self.value)

    def _is_password(self) -> bool:
        if self.match["call"]:
            return self._is_quoted_password() if regex(r"set_?$").search(self.prefix) else looks_chosen(self.value)
        if self.match["block"]:
            return bool(regex(r"\r?\n|\\n|\Z").match(self.match.string, self.match.end()))
        if (self.match["prose"] or self.match["below"] or self.match["default"]) and not self._is_setting():
            if self.link == " " and not self.is_quoted:
                return looks_chosen(self.value) and looks_random(self.value, 8)
            is_stated = self.link.endswith((" is ", "は", "是")) and self.match["quote"] != "`"
            is_word = is_stated and self.is_quoted and self.value.isalpha()
            return is_word or looks_chosen(self.value) or (is_stated and len(self.value) > 5 and self.value.isdigit())
        return self._is_quoted_password() if self.is_quoted else self._is_bare_password()

    def _is_quoted_password(self) -> bool:
        if " " in self.value:  # Usually a form's caption or a message.
            return self.value == self.value.strip() and (self._is_setting() or "phrase" in self.name.lower())
        is_field_name = is_name(self.value) and (self.value.isupper() or "password" in self.value.lower())
        is_other = regex(r"(?:required|nullable)\|.*|\+[\w.]+\+").fullmatch(self.value)  # Validation rules, or code.
        return self.value.isascii() and not is_other and not is_field_name and not self._is_caption()

    def _is_caption(self) -> bool:
        """Whether it is interface text or its key, as in `"showPassword": "Show"`."""
        if not self.prefix or self._is_setting() or self._follows(_ACCOUNT_PREFIX):
            return False
        if self._follows(_CAPTION_PREFIX) and (is_name(self.value) or self.value.startswith("/")):
            return True
        return bool(regex(r"[A-Z][a-z]+[?!:.]*|[a-z]+(?:\.[A-Za-z_]+\d?)+").fullmatch(self.value))

    def _is_bare_password(self) -> bool:
        if is_code(self.value) or regex(r"[A-Z]?[a-z]{2,}=[^=]").match(self.value) or self._is_caption():
            return False
        if not self.value.isascii():
            return self.name.isupper() and self._is_setting()  # Unlike `--password=ПАРОЛЬ` in translated help.
        is_config = self._fills_line() and self.link.rstrip() in (":", "=")
        is_literal = self._is_setting() or is_config or self.link.lstrip().startswith((">", "：", "</"))
        if not is_name(self.value):
            is_variable = regex(r"[a-z]_[a-z_]+|(?:pass|pw|hash|secret)[a-z]*\d[,;)]").fullmatch(self.match["bare"])
            is_form_field = self.link == " =" and regex(r"password[12]").fullmatch(self.value)
            return not is_form_field and (is_literal or (len(self.value) >= 6 and not is_variable))
        if looks_chosen(self.value) or (self.link == "=" and regex(r"\w-\w").search(self.value)):
            return True  # No variable is named `Otter-2026`.
        is_variable = regex(r"(?i:pass(?:word|wd)?|secret|pwd)(?:$|[A-Z_])|[a-z\d](?:String|Str|Field|Type)$").search(
            self.value
        )
        return is_literal and (self._is_setting() or not (is_variable or self.value.isupper()))


def _find_secret(match: re.Match[str]) -> Iterator[Offsets]:
    labelled = _LabelledValue(match)
    if labelled.is_secret(next(kind for kind in _HARMLESS_PREFIXES if match[kind])):
        start, end = labelled.span
        more = regex(_MORE_OF_BLOCK).match(match.string, end) if match["block"] else None
        yield start, more.end() if more else end


# The two rules share one pattern, because compiling it takes a noticeable part of a command's time.
_PATTERN = (
    rf"(?ai:(?:{_PASSWORD_WORDS}|(?P<needs_random>{_TOKEN_WORDS}))(?x:{_LABEL_END}(?![a-z])(?P<link>{_LINK}))"
    rf"[ \t\u3000]{{0,24}}+(?(needs_random){_MAY_BE_TOKEN}|{_MAY_BE_PASSWORD}))(?x:{_VALUE})"
)
RULES = (
    MaskingRule("password", tuple(_PASSWORD_HINTS.split(",")), _PATTERN, _find_secret),
    MaskingRule("token", tuple(_TOKEN_HINTS.split(",")), _PATTERN, _find_secret),
)
