"""The objects in a JSON array or JSON Lines file of any size, one at a time, carrying on after damage.

Event parsers can't resume after an error. So the standard decoder takes one object at a time from a sliding window.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO, cast

from msgspec import Struct

from chronicle import limits
from chronicle.errors import UnreadableError

_WINDOW = limits.MB
_LONGEST_TOKEN = 16  # An error this near the window's end may be only a cut `-Infinity` or `\ud83d\ude00`.
_REREADS = 50  # How often damage may make us read the same text, which keeps the time linear.

_DECODER = json.JSONDecoder(strict=False)
# Between values: space, commas, opening brackets, stray marks, comments and fences.
_FILLER = re.compile(r"(?:[\s,\[\ufeff\x00\x1a\x1e]++|(?://|#|```)[^\n{]*+$)*+", re.MULTILINE)
_COMMENT = re.compile(r"[/#`].*")
_OBJECT = re.compile(r'\{\s*"')
_WRAPPER = re.compile(r'"(?:conversations|chats)"\s*:\s*(?=\[)', re.IGNORECASE)
_HOLDS_MESSAGES = re.compile(r'"(?:mapping|chat_messages|messages|conversations)"\s*:', re.IGNORECASE)


class StreamDamage(Struct):
    reason: str


class EndOfList(Struct):
    """Loose messages on either side of this belong to different conversations."""


Entry = dict[str, Any] | StreamDamage | EndOfList


class JsonStream:
    """After damage, reading resumes at the next object that passes one of the two tests."""

    def __init__(
        self, head: str, rest: TextIO, is_conversation: Callable[[Any], bool], is_message: Callable[[Any], bool]
    ) -> None:
        self._text, self._at, self._rest = head, 0, rest
        self._is_conversation, self._is_message = is_conversation, is_message
        self._line = 1  # Of the window's start.
        self._allowance = _REREADS * (len(head) + _WINDOW)
        self._in_wrapper = False

    def __iter__(self) -> Iterator[Entry]:
        self._enter_wrapper()
        try:
            yield from self._entries()
        except UnreadableError as error:
            yield StreamDamage(str(error))

    def _entries(self) -> Iterator[Entry]:
        open_lists = 0
        while True:
            opened = self._skip_filler()
            open_lists += opened
            if self._at == len(self._text):
                break
            if self._text[self._at] == "]" and opened <= limits.JSON_DEPTH:
                self._at += 1
                open_lists -= 1
                yield EndOfList()
                if self._in_wrapper:
                    self._resume(messages=False)  # Passes over the wrapper's other keys.
                continue
            try:
                yield self._object()
            except ValueError as error:
                self._slide()
                yield StreamDamage(f"line {self._line}: {limits.TOO_DEEP if opened > limits.JSON_DEPTH else error}")
                self._at += 1
                self._resume(messages=True)
                open_lists = 0  # The list's end may have been lost too.
        if open_lists > limits.JSON_DEPTH:
            yield StreamDamage(limits.TOO_DEEP)
        elif open_lists > 0:
            yield StreamDamage("the file is cut off before the end of its list; copy or download it again")

    def _skip_filler(self) -> int:
        """Move on to the next value, and count the lists that open on the way."""
        opened = 0
        while True:
            filler = _FILLER.match(self._text, self._at)
            assert filler
            opened += _COMMENT.sub("", filler[0]).count("[")
            self._at = filler.end()
            if self._at < len(self._text) or not self._widen():
                return opened

    def _enter_wrapper(self) -> None:
        """Step into a leading `{"conversations": [` that is too large, or too damaged, to decode at once."""
        found = _WRAPPER.search(self._text)
        if found and _starts_whole(self._text[: found.end()] + "0}") and not _starts_whole(self._text):
            self._at, self._in_wrapper = found.end(), True

    def _object(self) -> dict[str, Any]:
        """Decode the object that starts here and move past it, or raise ValueError and stay."""
        if self._text[self._at] != "{":
            raise ValueError("not a JSON object")
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
                return cast(dict[str, Any], value)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos >= len(self._text) - _LONGEST_TOKEN
                if cut and len(self._text) - self._at > limits.RECORD_BYTES:
                    raise ValueError(limits.RECORD_TOO_LARGE) from None
                if not (cut and self._widen()):
                    self._spend(len(self._text) if cut else error.pos)
                    raise ValueError("the JSON is cut off" if cut else f"not valid JSON ({error.msg})") from None
            except RecursionError:
                self._spend(limits.JSON_DEPTH * 10)
                raise ValueError(limits.TOO_DEEP) from None

    def _resume(self, messages: bool) -> None:
        """Stop before the next conversation, or the next message unless it lies inside a damaged conversation."""
        skip, inside = 0, False
        while True:
            found = _OBJECT.search(self._text, self._at + skip)
            start = found.start() if found else max(self._at, len(self._text) - 200)
            starts_line = self._text[start - 1 : start] == "\n"
            inside = not starts_line and (inside or bool(_HOLDS_MESSAGES.search(self._text, self._at, start)))
            self._at, skip = start, 0
            if not found:
                if not self._widen():
                    self._at = len(self._text)
                    return
                continue
            window = self._text
            try:
                value = self._object()
            except ValueError as error:
                self._slide()
                skip = limits.JSON_DEPTH if str(error) == limits.TOO_DEEP else 1
                continue
            if self._is_conversation(value) or (messages and not inside and self._is_message(value)):
                self._at = start if self._text is window else 0  # A window that widened starts at the object.
                return

    def _widen(self) -> bool:
        """Read on, at least doubling what is left in the window. False at the end of the file."""
        left = len(self._text) - self._at
        more = self._rest.read(max(_WINDOW, min(left, limits.RECORD_BYTES + 1 - left)))
        if more:
            self._allowance += _REREADS * len(more)
            self._slide()
            self._text += more
        return bool(more)

    def _slide(self) -> None:
        self._line += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :], 0

    def _spend(self, characters: int) -> None:
        self._allowance -= characters + len(self._text) // 200
        if self._allowance < 0:
            raise UnreadableError(f"too damaged to read beyond line {self._line}; copy or download it again")


def _starts_whole(text: str) -> bool:
    try:
        _DECODER.raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return False
    return True
