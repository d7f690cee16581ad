"""Edit JSON with comments by splicing its text, so that every other byte stays. A delete undoes an insert exactly."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/|\A\ufeff)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])", re.DOTALL)
_PUNCTUATION = re.compile(r"[\s,:]*")
_LINE_END = re.compile(r"\r\n?|\n")
_DECODER = json.JSONDecoder(strict=False)


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    """A text with no value counts as an empty object. Raises ValueError, with the line, if it doesn't parse."""
    plain = _plain(text)
    return _DECODER.decode(plain) if plain.strip(" \t\r\n") else {}


def dumps(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def source(text: str, keys: Keys) -> str | None:
    """A value as it is written, or None if there is none."""
    found = _find(_plain(text), keys)
    return text[found.value_start : found.end] if found else None


def rewrite(text: str, keys: Keys, written: str) -> str:
    found = _find(_plain(text), keys)
    assert found
    return text[: found.value_start] + written + text[found.end :]


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a value, making the objects that lead to it. An index past the end of an array appends."""
    plain = _plain(text)
    if found := _find(plain, keys):
        indent = _indent_at(text, found.start)
        return rewrite(text, keys, _render(text, value, indent))
    if not keys:
        written, newline = _render(text, value, ""), line_end(text)
        return text + (written + newline if _ends_a_line(text) else newline + written)
    parent = _find(plain, keys[:-1])
    if parent is None or plain[parent.value_start] not in "{[":
        return put(text, keys[:-1], [value] if isinstance(keys[-1], int) else {keys[-1]: value})
    return _insert(text, plain, parent, keys[-1], value)


def delete(text: str, keys: Keys) -> str:
    """Take out a value with its key and comma. Comments beside it stay."""
    while found := _find(_plain(text), keys):
        if not keys:
            before, after, newline = text[: found.start], text[found.end :], line_end(text)
            return before + after.removeprefix(newline) if after else before.removesuffix(newline)
        text = _cut(text, found)
        if isinstance(keys[-1], int):  # Only an object can hold one key twice.
            break
    return text


def line_end(text: str) -> str:
    found = _LINE_END.search(text)
    return found.group() if found else "\n"


def _ends_a_line(text: str) -> bool:
    return text in ("", "\ufeff") or text.endswith(("\n", "\r"))


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[1]) if match[1] else match[0]


def _plain(text: str) -> str:
    """Strict JSON in which everything keeps its position."""
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))


def _next(plain: str, position: int) -> int:
    found = _PUNCTUATION.match(plain, position)
    assert found
    return found.end()


def _members(plain: str, parent: _Member) -> Iterator[_Member]:
    opener, index = plain[parent.value_start], 0
    start = _next(plain, parent.value_start + 1)
    while opener in "{[" and start < parent.end - 1:
        key, key_end = _DECODER.raw_decode(plain, start) if opener == "{" else (index, start)
        value_start = _next(plain, key_end)
        end = _DECODER.raw_decode(plain, value_start)[1]
        yield _Member(key, start, value_start, end)
        start, index = _next(plain, end), index + 1


def _find(plain: str, keys: Keys) -> _Member | None:
    start = _next(plain, 0)
    found = _Member("", start, start, len(plain.rstrip())) if start < len(plain) else None
    for key in keys:
        if found:
            found = {member.key: member for member in _members(plain, found)}.get(key)  # The last of a name wins.
    return found


def _line_before(text: str, position: int) -> str:
    return text[max(text.rfind("\n", 0, position), text.rfind("\r", 0, position)) + 1 : position].lstrip("\ufeff")


def _indent_at(text: str, position: int) -> str | None:
    """The indentation of what starts here, or None if it is not the first on its line."""
    before = _line_before(text, position)
    return None if before.strip() else before


def _indent_step(text: str) -> str:
    found = re.search(r'[\r\n]([ \t]+)"', text)
    return found[1] if found else "  "


def _render(text: str, value: Any, indent: str | None) -> str:
    if indent is None or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_indent_step(text)).replace("\n", line_end(text) + indent)


def _insert(text: str, plain: str, parent: _Member, key: str | int, value: Any) -> str:
    members, closer, newline = list(_members(plain, parent)), parent.end - 1, line_end(text)
    at = _content_end(text[:closer])
    line = _line_before(text, parent.value_start)
    outer = line[: len(line) - len(line.lstrip())]
    indent = _indent_at(text, members[-1].start) if members else None
    if indent is None and (not members or _LINE_END.search(text, at, closer)):
        indent = outer + _indent_step(text)

    name = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    added = (" " if indent is None else newline + indent) + name + _render(text, value, indent)
    if not members:
        if at == parent.value_start + 1 and not _LINE_END.search(text, at, closer):  # Open out `{}`.
            return text[:at] + added + newline + outer + text[closer:]
        return text[:at] + added + text[at:]
    last = members[-1].end
    if "," in _COMMENT.sub(_blank, text[last:closer]):
        return text[:at] + added + "," + text[at:]
    return text[:last] + "," + text[last:at] + added + text[at:]


def _cut(text: str, member: _Member) -> str:
    bare = _COMMENT.sub(_blank, text)
    before, after = text[: member.start], text[member.end :]
    following = len(after) - len(bare[member.end :].lstrip())
    previous = len(bare[: member.start].rstrip()) - 1
    if after[following] == ",":
        after = after[:following] + after[following + 1 :]
    elif text[previous] == ",":
        before = before[:previous] + before[previous + 1 :]

    # What shares the member's line takes its place, unless a lone bracket can safely close the line above.
    rest, kept = after.lstrip(" \t"), before[: _content_end(before)]
    if rest[0] in "\r\n" or (rest[0] in "]}" and not _ends_in_line_comment(kept)):
        return kept + after
    return before + rest


def _ends_in_line_comment(text: str) -> bool:
    return _COMMENT.sub(_blank, text + "}").endswith(" ")


def _content_end(text: str) -> int:
    """Where the last token ends. Spaces at the end of a line belong to that line."""
    end = len(text.rstrip())
    line_ends = _LINE_END.search(text, end)
    return line_ends.start() if line_ends else end
