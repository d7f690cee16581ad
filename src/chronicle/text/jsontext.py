"""JSON that is safe to print."""

import json

from chronicle.text.encoding import well_formed

# JSON allows these raw, but a terminal would obey them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))}


def dumps(value: object, indent: int | None = None) -> str:
    """Compact unless indented."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))
    return text.replace("\x7f", "\\u007f") if text.isascii() else well_formed(text).translate(_ESCAPES)
