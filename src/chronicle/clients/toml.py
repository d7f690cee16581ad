"""Edit TOML so that all other bytes stay and a delete exactly undoes an insert.

tomlkit writes values and edits inside tables. Whole tables are added and removed as lines, because tomlkit counts the
comments above the next table as part of the one before, and would delete them with it.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

from chronicle.clients.jsonc import Keys, line_end


class _Statement(NamedTuple):
    text: str
    keys: Keys  # The full path, including the table's. Empty for a comment or a blank line.


def loads(text: str) -> Any:
    return tomllib.loads(text.removeprefix("\ufeff"))


def dumps(value: Any) -> str:
    return tomlkit.dumps(value).rstrip("\n")


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a value. A new dictionary becomes a table at the end of the file, unless its parent is an inline table."""
    bom, body = _split_bom(text)
    statements = list(_split_statements(body))
    in_inline_table = any(
        statement.keys and statement.keys == keys[: len(statement.keys)] and not _is_header(statement.text)
        for statement in statements
    )
    exists = any(statement.keys[: len(keys)] == keys for statement in statements)
    if isinstance(value, dict) and not in_inline_table and not exists:
        return bom + _append_table(body, keys, value)
    document = tomlkit.parse(body)
    _table_at(document, keys[:-1])[keys[-1]] = _to_inline(value)
    written = tomlkit.dumps(document)
    if "\r\n" in body and not re.search(r"(?<!\r)\n", body):
        written = re.sub(r"(?<!\r)\n", "\r\n", written)
    return bom + written


def delete(text: str, keys: Keys) -> str:
    """Delete a value, or a table with its subtables and the blank line above each. Comment lines stay."""
    bom, body = _split_bom(text)
    kept: list[str] = []
    found = False
    for statement in _split_statements(body):
        if statement.keys[: len(keys)] != keys:
            kept.append(statement.text)
            continue
        found = True
        if _is_header(statement.text) and kept and not kept[-1].strip():
            kept.pop()
        if kept and not statement.text.endswith("\n"):
            kept[-1] = kept[-1].removesuffix("\n").removesuffix("\r")
    if found:
        return bom + "".join(kept)
    document = tomlkit.parse(body)
    del _table_at(document, keys[:-1])[keys[-1]]
    return bom + tomlkit.dumps(document)


def _split_bom(text: str) -> tuple[str, str]:
    return ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)


def _table_at(document: Any, keys: Keys) -> Any:
    for key in keys:
        document = document[key]
    return document


def _to_inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _to_inline(item) for key, item in value.items()})
    return table


def _append_table(body: str, keys: Keys, value: dict[str, Any]) -> str:
    newline = line_end(body)
    header = ".".join(tomlkit.key(str(key)).as_string() for key in keys)
    table = f"[{header}]\n{dumps({key: _to_inline(item) for key, item in value.items()})}".replace("\n", newline)
    if not body:
        return table + newline
    return body + newline + table + newline if body.endswith("\n") else body + 2 * newline + table


def _is_header(text: str) -> bool:
    return text.lstrip().startswith("[")


def _split_statements(body: str) -> Iterator[_Statement]:
    """Split into the shortest runs of lines that parse alone, so that a header in a multi-line string is ignored."""
    table: Keys = ()
    text = ""
    for line in re.findall(r"[^\n]*\n|[^\n]+", body):
        text += line
        try:
            parsed = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            continue
        if _is_header(text):
            table = _only_path(parsed)
            yield _Statement(text, table)
        else:
            yield _Statement(text, table + _assigned_keys(text) if parsed else ())
        text = ""


def _assigned_keys(text: str) -> Keys:
    name = re.match(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^=])*""", text)
    assert name
    return _only_path(tomllib.loads(f"{name[0]}= 0"))


def _only_path(parsed: Any) -> Keys:
    """Return the keys of nested tables that have one member each."""
    if not parsed or not isinstance(parsed, dict):
        return ()
    ((key, value),) = parsed.items()
    return (key, *_only_path(value))
