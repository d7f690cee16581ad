"""Streams the objects of a JSON array or JSON Lines file of any size, and carries on after damage.

Event-based parsers can't resume after an error, so the standard decoder takes one object at a time from a sliding
window.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO, cast

from msgspec import Struct

from chronicle import limits
from chronicle.errors import UnreadableError

_WINDOW_CHARS = limits.MB
_MAX_TOKEN_CHARS = 16  # An error this close to the window's end may just be a cut `-Infinity` or `\ud83d\ude00`.
_MAX_REREADS = 50  # How often damage may make us read the same text again. The limit keeps the time linear.

_DECODER = json.JSONDecoder(strict=False)
# What may come between values: whitespace, commas, opening brackets, stray control characters, comments and fences.
_FILLER = re.compile(r"(?:[\s,\[\ufeff\x00\x1a\x1e]++|(?://|#|```)[^\n{]*+$)*+", re.MULTILINE)
_COMMENT = re.compile(r"[/#`].*")
_OBJECT_START = re.compile(r'\{\s*"')
_WRAPPER = re.compile(r'"(?:conversations|chats)"\s*:\s*(?=\[)', re.IGNORECASE)
_MESSAGE_LIST_KEY = re.compile(r'"(?:mapping|chat_messages|messages|conversations)"\s*:', re.IGNORECASE)


class StreamDamage(Struct):
    reason: str


class EndOfList(Struct):
    """Marks the end of an array. Bare messages on either side of it belong to different conversations."""


StreamEntry = dict[str, Any] | StreamDamage | EndOfList


class JsonStream:
    """After damage, reading resumes at the next object for which `is_conversation` or `is_message` is true."""

    def __init__(
        self, head: str, rest: TextIO, is_conversation: Callable[[Any], bool], is_message: Callable[[Any], bool]
    ) -> None:
        self._text, self._position, self._rest = head, 0, rest
        self._is_conversation, self._is_message = is_conversation, is_message
        self._line = 1  # The line number of the window's start.
        self._budget = _MAX_REREADS * (len(head) + _WINDOW_CHARS)
        self._in_wrapper = False

    def __iter__(self) -> Iterator[StreamEntry]:
        self._enter_wrapper()
        try:
            yield from self._entries()
        except UnreadableError as error:
            yield StreamDamage(str(error))

    def _entries(self) -> Iterator[StreamEntry]:
        open_lists = 0
        while True:
            opened = self._skip_filler()
            open_lists += opened
            if self._position == len(self._text):
                break
            if self._text[self._position] == "]" and opened <= limits.JSON_DEPTH:
                self._position += 1
                open_lists -= 1
                yield EndOfList()
                if self._in_wrapper:
                    self._resume(accept_messages=False)  # Skip the wrapper's other keys.
                continue
            try:
                yield self._decode_object()
            except ValueError as error:
                self._discard_consumed()
                yield StreamDamage(f"line {self._line}: {limits.TOO_DEEP if opened > limits.JSON_DEPTH else error}")
                self._position += 1
                self._resume(accept_messages=True)
                open_lists = 0  # The list's end may have been lost too.
        if open_lists > limits.JSON_DEPTH:
            yield StreamDamage(limits.TOO_DEEP)
        elif open_lists > 0:
            yield StreamDamage("the file is cut off before the end of its list; copy or download it again")

    def _skip_filler(self) -> int:
        """Advance to the next value, and return the number of lists that were opened on the way."""
        opened = 0
        while True:
            filler = _FILLER.match(self._text, self._position)
            assert filler
            opened += _COMMENT.sub("", filler[0]).count("[")
            self._position = filler.end()
            if self._position < len(self._text) or not self._read_more():
                return opened

    def _enter_wrapper(self) -> None:
        """Skip a leading `{"conversations": [` if that object is too large, or too damaged, to decode at once."""
        match = _WRAPPER.search(self._text)
        if match and _starts_with_value(self._text[: match.end()] + "0}") and not _starts_with_value(self._text):
            self._position, self._in_wrapper = match.end(), True

    def _decode_object(self) -> dict[str, Any]:
        """Decode the object at the current position and advance past it, or raise ValueError without advancing."""
        if self._text[self._position] != "{":
            raise ValueError("not a JSON object")
        while True:
            try:
                value, self._position = _DECODER.raw_decode(self._text, self._position)
                return cast(dict[str, Any], value)
            except json.JSONDecodeError as error:
                is_truncated = error.msg.startswith("Unterminated") or error.pos >= len(self._text) - _MAX_TOKEN_CHARS
                if is_truncated and len(self._text) - self._position > limits.RECORD_BYTES:
                    raise ValueError(limits.RECORD_TOO_LARGE) from None
                if not (is_truncated and self._read_more()):
                    self._spend(len(self._text) if is_truncated else error.pos)
                    raise ValueError(
                        "the JSON is cut off" if is_truncated else f"not valid JSON ({error.msg})"
                    ) from None
            except RecursionError:
                self._spend(limits.JSON_DEPTH * 10)
                raise ValueError(limits.TOO_DEEP) from None

    def _resume(self, accept_messages: bool) -> None:
        """Advance to the next conversation or, if accepted, the next message that is not in a damaged conversation."""
        skip, in_conversation = 0, False
        while True:
            match = _OBJECT_START.search(self._text, self._position + skip)
            start = match.start() if match else max(self._position, len(self._text) - 200)
            starts_line = self._text[start - 1 : start] == "\n"
            in_conversation = not starts_line and (
                in_conversation or bool(_MESSAGE_LIST_KEY.search(self._text, self._position, start))
            )
            self._position, skip = start, 0
            if not match:
                if not self._read_more():
                    self._position = len(self._text)
                    return
                continue
            window = self._text
            try:
                value = self._decode_object()
            except ValueError as error:
                self._discard_consumed()
                skip = limits.JSON_DEPTH if str(error) == limits.TOO_DEEP else 1
                continue
            if self._is_conversation(value) or (accept_messages and not in_conversation and self._is_message(value)):
                # Reading more moved the object to the window's start.
                self._position = start if self._text is window else 0
                return

    def _read_more(self) -> bool:
        """Extend the window, at least doubling its unread part. Return False at the end of the file."""
        left = len(self._text) - self._position
        more = self._rest.read(max(_WINDOW_CHARS, min(left, limits.RECORD_BYTES + 1 - left)))
        if more:
            self._budget += _MAX_REREADS * len(more)
            self._discard_consumed()
            self._text += more
        return bool(more)

    def _discard_consumed(self) -> None:
        self._line += self._text.count("\n", 0, self._position)
        self._text, self._position = self._text[self._position :], 0

    def _spend(self, characters: int) -> None:
        """Charge wasted work to the budget, and give up on the file when that runs out."""
        self._budget -= characters + len(self._text) // 200
        if self._budget < 0:
            raise UnreadableError(f"too damaged to read beyond line {self._line}; copy or download it again")


def _starts_with_value(text: str) -> bool:
    try:
        _DECODER.raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return False
    return True
