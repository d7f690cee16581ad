"""`workspace.yaml`, which holds a session's title. It is a flat list of scalars, which needs no YAML library."""

import json
import re
from contextlib import suppress

from chronicle.sources.kit.fields import head
from chronicle.text.encoding import replace_surrogates

_FIELD = re.compile(r"^(\w+):(.*(?:\n(?!\w+:).*)*)", re.MULTILINE)
_BLOCK_MARK = re.compile(r"\A[|>][-+\d]*(?: |\Z)")


def workspace_fields(path: str) -> dict[str, str]:
    """Each value on one line. Nothing, if the file can't be read."""
    try:
        return {name: _scalar(value) for name, value in _FIELD.findall(head(path))}
    except OSError:
        return {}


def _scalar(written: str) -> str:
    text = " ".join(filter(None, map(str.strip, written.split("\n"))))
    if text.startswith("'"):
        return text[1:].removesuffix("'").replace("''", "'")
    if text.startswith('"'):
        with suppress(ValueError):
            return " ".join(replace_surrogates(json.loads(text, strict=False)).split("\n")).strip()
        return text.strip('"')
    return "" if text in ("null", "~") else _BLOCK_MARK.sub("", text)
