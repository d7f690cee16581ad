"""Edit TOML so that every other byte stays. A delete undoes an insert exactly.

tomlkit writes values and edits inside tables. Whole tables are added and cut as lines, because tomlkit counts the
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
    keys: Keys  # In full, from the top of the file. Empty for a comment or a blank line.


def loads(text: str) -> Any:
    return tomllib.loads(text.removeprefix("\ufeff"))


def dumps(value: Any) -> str:
    return tomlkit.dumps(value).rstrip("\n")


def put(text: str, keys: Keys, value: Any) -> str:
    mark, body = _split_mark(text)
    statements = list(_statements(body))
    inline = any(each.keys == keys[: len(each.keys)] and each.keys and not _is_header(each.text) for each in statements)
    if isinstance(value, dict) and not inline and not any(each.keys[: len(keys)] == keys for each in statements):
        return mark + _append_table(body, keys, value)
    document = tomlkit.parse(body)
    _table_at(document, keys[:-1])[keys[-1]] = _inline(value)
    written = tomlkit.dumps(document)
    if "\r\n" in body and not re.search(r"(?<!\r)\n", body):
        written = re.sub(r"(?<!\r)\n", "\r\n", written)
    return mark + written


def delete(text: str, keys: Keys) -> str:
    mark, body = _split_mark(text)
    kept: list[str] = []
    found = False
    for statement in _statements(body):
        if statement.keys[: len(keys)] != keys:
            kept.append(statement.text)
            continue
        found = True
        if _is_header(statement.text) and kept and not kept[-1].strip():
            kept.pop()
        if kept and not statement.text.endswith("\n"):
            kept[-1] = kept[-1].removesuffix("\n").removesuffix("\r")
    if found:
        return mark + "".join(kept)
    document = tomlkit.parse(body)
    del _table_at(document, keys[:-1])[keys[-1]]
    return mark + tomlkit.dumps(document)


def _split_mark(text: str) -> tuple[str, str]:
    return ("\ufeff", text[1:]) if text.startswith("\ufeff") else ("", text)


def _table_at(document: Any, keys: Keys) -> Any:
    for key in keys:
        document = document[key]
    return document


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


def _append_table(body: str, keys: Keys, value: dict[str, Any]) -> str:
    newline = line_end(body)
    header = ".".join(tomlkit.key(str(key)).as_string() for key in keys)
    table = f"[{header}]\n{dumps({key: _inline(item) for key, item in value.items()})}".replace("\n", newline)
    if not body:
        return table + newline
    return body + newline + table + newline if body.endswith("\n") else body + 2 * newline + table


def _is_header(text: str) -> bool:
    return text.lstrip().startswith("[")


def _statements(body: str) -> Iterator[_Statement]:
    """A statement is the fewest lines that parse alone, so a header inside a long string is not taken for one."""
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
    if not parsed or not isinstance(parsed, dict):
        return ()
    ((key, value),) = parsed.items()
    return (key, *_only_path(value))
