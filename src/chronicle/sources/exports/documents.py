"""Turns a file, a text or parsed JSON into conversations, and refuses input that has none."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

import msgspec

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Problem
from chronicle.sources.aider import parser as aider
from chronicle.sources.exports import containers, generic, markdown, shapes
from chronicle.sources.exports.dates import DateReader
from chronicle.sources.exports.identity import IdDisambiguator
from chronicle.sources.exports.json_stream import JsonStream, StreamDamage, StreamEntry
from chronicle.text.encoding import replace_surrogates

_FORMATS = (
    "Chronicle reads ChatGPT and Claude.ai exports (zip, folder or JSON), JSON or JSONL message lists, "
    "Markdown or text with labelled turns (User:, ## Assistant), and the history files of the apps that it syncs"
)
_JSON_START = re.compile(r'[\s\[]*\{\s*["}]')
# JSON that is damaged at its start, below a title, or in a code fence. Prose can also start like this.
_POSSIBLE_JSON_START = re.compile(r'\s*(?:[\[{]|(?:```\w*\n|(?:[^\s`~].*\n\s*+){1,3}?)[\s\[]*\{\s*")')
_MAX_HELD_PROBLEMS = 1000
_MAX_STRAY_NULS = 2

# A conversation, and the JSON that it was parsed from, if any.
ParsedEntry = tuple[Conversation, shapes.Element | None]


class _NoChatError(UnreadableError):
    """The file is readable, but it is not a chat."""


def read_file(path: Path) -> Iterator[Conversation | Problem]:
    return _without_json(found_in(path))


def read_text(text: str, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    return _without_json(_require_conversation(_parse_text(io.StringIO(text, newline=None), origin, title)))


def read_value(value: object, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    if isinstance(value, str):
        return read_text(value, origin, title)
    return _without_json(_require_conversation(_parse_json(shapes.as_entries(value), origin, title)))


def found_in(path: Path) -> Iterator[ParsedEntry | Problem]:
    """Like `read_file`, but each conversation comes with its JSON."""
    return _require_conversation(_parse_file(path), str(path))


def _without_json(results: Iterable[ParsedEntry | Problem]) -> Iterator[Conversation | Problem]:
    return (result if isinstance(result, Problem) else result[0] for result in results)


def _require_conversation(
    results: Iterable[ParsedEntry | Problem], origin: str = ""
) -> Iterator[ParsedEntry | Problem]:
    """Hold problems back until the first conversation. If there is none, raise one error instead of yielding them."""
    held: list[Problem] = []
    is_history = False
    for result in results:
        if is_history:
            yield result
        elif not isinstance(result, Problem):
            is_history = True
            yield from held
            yield result
        elif len(held) < _MAX_HELD_PROBLEMS:
            held.append(result)
    if not is_history:
        member = held[0].path.removeprefix(origin).lstrip("/") if held and origin else ""
        cause = f" ({member}{member and ': '}{held[0].reason})" if held else ""
        raise _NoChatError(f"no conversation found{cause}. {_FORMATS}")


def _parse_file(path: Path) -> Iterator[ParsedEntry | Problem]:
    has_conversation = False
    for file in containers.open_text_files(path):
        if isinstance(file, Problem):
            yield file
            continue
        results = _parse_text(file.text, file.origin, "")
        try:
            for result in results if file.expect_chat else _require_conversation(results):
                has_conversation = has_conversation or not isinstance(result, Problem)
                yield result
        except _NoChatError:
            continue
        except UnreadableError as error:
            if file.origin == str(path) and not has_conversation:
                raise
            yield Problem(file.origin, str(error))


def _parse_text(stream: TextIO, origin: str, title: str) -> Iterator[ParsedEntry | Problem]:
    head = stream.read(limits.MB).lstrip("\ufeff")
    if _is_json(head):
        yield from _parse_json(JsonStream(head, stream, shapes.is_conversation, generic.is_message), origin, title)
    elif not head or head.isspace():
        yield Problem(origin, "it is empty")
    elif head[:1000].rstrip("\0").count("\0") > _MAX_STRAY_NULS:
        yield Problem(origin, "it is not text")
    else:
        yield from _parse_prose(_read_rest(head, stream), origin, title)


def _is_json(head: str) -> bool:
    return bool(
        _JSON_START.match(head) or (_POSSIBLE_JSON_START.match(head) and not markdown.parse(head, DateReader()))
    )


def _read_rest(head: str, rest: TextIO) -> str:
    pieces = [head]
    while piece := rest.read(limits.MB):
        pieces.append(piece)
        if len(pieces) * limits.MB > limits.WHOLE_FILE_BYTES:
            raise UnreadableError(limits.FILE_TOO_LARGE)
    return "".join(pieces).replace("\0", "")


def _parse_prose(text: str, origin: str, title: str) -> Iterator[ParsedEntry | Problem]:
    if aider.is_history(text):
        yield from ((_without_surrogates(run), None) for run in aider.parse_runs(text))
    else:
        yield from _parse_with_dates(partial(markdown.parse, text, title=title), DateReader(), origin, None)


def _parse_json(entries: Iterable[StreamEntry], origin: str, title: str) -> Iterator[ParsedEntry | Problem]:
    dates, ids = DateReader(), IdDisambiguator()
    try:
        for element in shapes.split_conversations(entries):
            if isinstance(element, StreamDamage):
                yield Problem(origin, element.reason)
                continue
            for result in _parse_with_dates(partial(shapes.parse, element, title=title), dates, origin, element):
                if not isinstance(result, Problem):
                    ids.disambiguate(result[0])
                yield result
    except RecursionError:
        raise UnreadableError(limits.TOO_DEEP) from None


def _parse_with_dates(
    parse: Callable[[DateReader], Conversation | None], dates: DateReader, origin: str, element: shapes.Element | None
) -> Iterator[ParsedEntry | Problem]:
    """Yield one conversation, and a problem if any of its dates had to be left out."""
    try:
        dates.unreadable.clear()
        conversation = parse(dates)
        if dates.unreadable and dates.day_first is not None:  # A later date showed how to read the earlier ones.
            dates.unreadable.clear()
            conversation = parse(dates)
    except (UnreadableError, RecursionError) as error:
        yield Problem(origin, limits.TOO_DEEP if isinstance(error, RecursionError) else str(error))
        return
    if conversation and conversation.messages:
        yield _without_surrogates(conversation), element
        if dates.unreadable:
            yield Problem(origin, dates.describe_unreadable())


def _without_surrogates(conversation: Conversation) -> Conversation:
    """Replace lone surrogates in every field. JSON allows them, but UTF-8 can't encode them."""
    try:
        msgspec.msgpack.encode(conversation)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(conversation), ensure_ascii=False)
        return msgspec.json.decode(replace_surrogates(text), type=Conversation)
    return conversation
