"""Bytes as people save them, turned into text that SQLite and UTF-8 output accept."""

import codecs
import hashlib
import json
import re
import unicodedata

_SURROGATE = re.compile("[\ud800-\udfff]")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_AS_WINDOWS_1252 = "chronicle-windows-1252"


def _read_as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS_1252, _read_as_windows_1252)


def detect(head: bytes) -> tuple[str, str]:
    """The codec and error handler for a file that starts so. Bytes that aren't UTF-8 are read as Windows-1252."""
    codec = next((name for mark, name in _MARKS if head.startswith(mark)), "utf-8")
    if codec == "utf-8" and len(head) >= 4:
        if head[0] and head[2] and not head[1] and not head[3]:
            codec = "utf-16-le"
        elif head[1] and head[3] and not head[0] and not head[2]:
            codec = "utf-16-be"
    return codec, _AS_WINDOWS_1252 if codec.startswith("utf-8") else "replace"


def decode(data: bytes) -> str:
    return data.decode(*detect(data[:4]))


def fingerprint(*texts: str) -> str:
    """The same for the same words, however an editor has saved their spaces, line ends and accents."""
    digest = hashlib.sha256()
    for text in texts:
        digest.update(unicodedata.normalize("NFKC", text).encode(errors="replace").translate(None, b" \t\r\n"))
        digest.update(b"\0")
    return digest.hexdigest()[:24]


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, such as half of a cut emoji."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Control characters other than tab and line feed, and the marks that reorder text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def strip_ansi_colors(text: str) -> str:
    return _COLOURS.sub("", text) if "\x1b" in text else text


def strip_control_chars(text: str) -> str:
    return _CONTROLS.sub(
        "\ufffd", replace_surrogates(strip_ansi_colors(text)).replace("\r\n", "\n").replace("\r", "\n")
    )


# JSON allows these raw, but a terminal would obey them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))}


def dumps(value: object, indent: int | None = None) -> str:
    """Compact unless indented."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))
    return text.replace("\x7f", "\\u007f") if text.isascii() else replace_surrogates(text).translate(_ESCAPES)
