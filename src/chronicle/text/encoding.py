"""Decoding files, and making text safe for SQLite, UTF-8 output and terminals."""

import json
import re

_UNICODE_CODECS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Each further single-byte codec, such as Windows-1250, makes chardet misread more short Windows-1252 files.
_LEGACY_CODECS = ("cp1252", "cp1251", "cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949")

_SURROGATE = re.compile("[\ud800-\udfff]")
_ANSI_COLOR = re.compile(r"\x1b\[[0-9;]*m")
# Control characters other than tab and line feed, and the bidirectional marks that reorder text.
_CONTROL_CHAR = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# JSON allows these characters unescaped, but a terminal would act on them.
_JSON_ESCAPES = {
    code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
}


def detect_encoding(data: bytes) -> str:
    """Return the name of the Python codec for a file that a person saved. ASCII and binary data count as UTF-8."""
    import chardet  # Slow to import, and most commands never need it.

    result = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        # ASCII fits every legacy codec, and it may be only the start of a UTF-8 file.
        include_encodings=_UNICODE_CODECS if data.isascii() else _UNICODE_CODECS + _LEGACY_CODECS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    return result["encoding"] or "utf-8"


def decode(data: bytes) -> str:
    """Decode a file that a person may have saved."""
    return data.decode(detect_encoding(data), "replace")


def decode_unicode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, which is all that programs write. It is far quicker than `decode`."""
    return data.decode(json.detect_encoding(data), "replace")


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, such as half of a truncated emoji, which UTF-8 can't encode."""
    try:
        if not text.isascii():
            text.encode()  # Several times quicker than searching for them.
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def byte_size(text: str) -> int:
    return len(text.encode(errors="replace"))


def strip_ansi_colors(text: str) -> str:
    return _ANSI_COLOR.sub("", text) if "\x1b" in text else text


def strip_control_chars(text: str) -> str:
    """Make text safe to print: drop colours, normalise line ends, and replace control characters with U+FFFD."""
    text = replace_surrogates(strip_ansi_colors(text)).replace("\r\n", "\n").replace("\r", "\n")
    return replace_control_chars(text)


def replace_control_chars(text: str) -> str:
    """Replace each control character with U+FFFD, so that offsets in the text still hold."""
    return _CONTROL_CHAR.sub("\ufffd", text)


def dumps(value: object, indent: int | None = None) -> str:
    """Return JSON that is safe to print. It is compact unless `indent` is given."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))
    return text.replace("\x7f", "\\u007f") if text.isascii() else replace_surrogates(text).translate(_JSON_ESCAPES)


def fingerprint(*texts: str) -> str:
    """Hash texts, ignoring the whitespace, line ends and Unicode normalisation that an editor may change."""
    import hashlib  # A hook imports this module, and has no time for these.
    import unicodedata

    hasher = hashlib.sha256()
    for text in texts:
        hasher.update(unicodedata.normalize("NFKC", text).encode(errors="replace").translate(None, b" \t\r\n"))
        hasher.update(b"\0")
    return hasher.hexdigest()[:24]
