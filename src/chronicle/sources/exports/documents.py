"""From a file, a text or parsed JSON to conversations, with a refusal where there are none."""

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
from chronicle.sources import aider
from chronicle.sources.exports import containers, generic, markdown, shapes
from chronicle.sources.exports.identity import Lookalikes
from chronicle.sources.exports.json_stream import Entry, JsonStream, StreamDamage
from chronicle.sources.kit.fields import Clock
from chronicle.text.encoding import replace_surrogates

FORMATS = (
    "Chronicle reads ChatGPT and Claude.ai exports (zip, folder or JSON), JSON or JSONL message lists, "
    "Markdown or text with labelled turns (User:, ## Assistant), and the history files of the apps that it syncs"
)
_JSON_START = re.compile(r'[\s\[]*\{\s*["}]')
# Damaged at its start, below a title, or in a fence. Prose may start so too.
_PERHAPS_JSON = re.compile(r'\s*(?:[\[{]|(?:```\w*\n|(?:[^\s`~].*\n\s*+){1,3}?)[\s\[]*\{\s*")')
_HELD_PROBLEMS = 1000
_STRAY_NULS = 2

# A conversation, with the JSON that it was read from if there is any.
Found = tuple[Conversation, shapes.Element | None]


class _NoChatError(UnreadableError):
    """Nothing is wrong with the file, except that it is something else."""


def read_file(path: Path) -> Iterator[Conversation | Problem]:
    return _conversations(found_in(path))


def read_text(text: str, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    return _conversations(_or_refuse(_in_text(io.StringIO(text, newline=None), origin, title)))


def read_value(value: object, origin: str, title: str = "") -> Iterator[Conversation | Problem]:
    if isinstance(value, str):
        return read_text(value, origin, title)
    return _conversations(_or_refuse(_in_json(shapes.entries_in(value), origin, title)))


def found_in(path: Path) -> Iterator[Found | Problem]:
    """As `read_file`, for a caller that needs the JSON as well."""
    return _or_refuse(_in_documents(path), str(path))


def _conversations(found: Iterable[Found | Problem]) -> Iterator[Conversation | Problem]:
    return (each if isinstance(each, Problem) else each[0] for each in found)


def _or_refuse(found: Iterable[Found | Problem], origin: str = "") -> Iterator[Found | Problem]:
    """Hold problems back until a conversation shows that this is a history. If none does, give one refusal."""
    held: list[Problem] = []
    is_history = False
    for each in found:
        if is_history:
            yield each
        elif not isinstance(each, Problem):
            is_history = True
            yield from held
            yield each
        elif len(held) < _HELD_PROBLEMS:
            held.append(each)
    if not is_history:
        member = held[0].path.removeprefix(origin).lstrip("/") if held and origin else ""
        cause = f" ({member}{member and ': '}{held[0].reason})" if held else ""
        raise _NoChatError(f"no conversation found{cause}. {FORMATS}")


def _in_documents(path: Path) -> Iterator[Found | Problem]:
    any_read = False
    for document in containers.documents(path):
        if isinstance(document, Problem):
            yield document
            continue
        found = _in_text(document.text, document.origin, "")
        try:
            for each in found if document.expected else _or_refuse(found):
                any_read = any_read or not isinstance(each, Problem)
                yield each
        except _NoChatError:
            continue
        except UnreadableError as error:
            if document.origin == str(path) and not any_read:
                raise
            yield Problem(document.origin, str(error))


def _in_text(stream: TextIO, origin: str, title: str) -> Iterator[Found | Problem]:
    head = stream.read(limits.MB).lstrip("\ufeff")
    if _is_json(head):
        yield from _in_json(JsonStream(head, stream, shapes.is_conversation, generic.is_message), origin, title)
    elif not head or head.isspace():
        yield Problem(origin, "it is empty")
    elif head[:1000].rstrip("\0").count("\0") > _STRAY_NULS:
        yield Problem(origin, "it is not text")
    else:
        yield from _in_prose(_whole(head, stream), origin, title)


def _is_json(head: str) -> bool:
    return bool(_JSON_START.match(head) or (_PERHAPS_JSON.match(head) and not markdown.read(head, Clock())))


def _whole(head: str, rest: TextIO) -> str:
    pieces = [head]
    while piece := rest.read(limits.MB):
        pieces.append(piece)
        if len(pieces) * limits.MB > limits.WHOLE_FILE_BYTES:
            raise UnreadableError(limits.FILE_TOO_LARGE)
    return "".join(pieces).replace("\0", "")


def _in_prose(text: str, origin: str, title: str) -> Iterator[Found | Problem]:
    if aider.is_history(text):
        yield from ((_storable(run), None) for run in aider.runs(text))
    else:
        yield from _dated(partial(markdown.read, text, title=title), Clock(), origin, None)


def _in_json(entries: Iterable[Entry], origin: str, title: str) -> Iterator[Found | Problem]:
    clock, lookalikes = Clock(), Lookalikes()
    try:
        for element in shapes.elements(entries):
            if isinstance(element, StreamDamage):
                yield Problem(origin, element.reason)
                continue
            for each in _dated(partial(shapes.read, element, title=title), clock, origin, element):
                if not isinstance(each, Problem):
                    lookalikes.separate(each[0])
                yield each
    except RecursionError:
        raise UnreadableError(limits.TOO_DEEP) from None


def _dated(
    read: Callable[[Clock], Conversation | None], clock: Clock, origin: str, element: shapes.Element | None
) -> Iterator[Found | Problem]:
    """One conversation, and a word on any of its dates that had to be left out."""
    try:
        clock.unread.clear()
        conversation = read(clock)
        if clock.unread and clock.day_first is not None:  # A later date showed how to read the earlier ones.
            clock.unread.clear()
            conversation = read(clock)
    except (UnreadableError, RecursionError) as error:
        yield Problem(origin, limits.TOO_DEEP if isinstance(error, RecursionError) else str(error))
        return
    if conversation and conversation.messages:
        yield _storable(conversation), element
        if clock.unread:
            yield Problem(origin, clock.doubt())


def _storable(conversation: Conversation) -> Conversation:
    """JSON may hold half of an emoji, in any field, and UTF-8 can't."""
    try:
        msgspec.msgpack.encode(conversation)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(conversation), ensure_ascii=False)
        return msgspec.json.decode(replace_surrogates(text), type=Conversation)
    return conversation
