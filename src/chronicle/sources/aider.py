"""Aider: one Markdown file per project, to which every run is appended."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Literal

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Message, Problem, ToolCall
from chronicle.sources.kit.fields import head
from chronicle.sources.kit.jsonl import read_log
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item
from chronicle.text.dates import parse_timestamp
from chronicle.text.encoding import fingerprint

_FILE_NAME = ".aider.chat.history.md"
_HEADER = re.compile(r"^# aider chat started at (.+)$", re.IGNORECASE | re.MULTILINE)
_MARKED_PROMPT = re.compile(r"^#### .*  $", re.MULTILINE)
_MODEL = re.compile(r"^(?:Main model|Models?): (\S+)", re.MULTILINE)
_EDITED = re.compile(r"^Applied edit to (.+)$", re.MULTILINE)
_COMMAND = re.compile(r"(/[a-z-]+(?!\S)|!)\s*(.*)", re.DOTALL)
_THINKING = re.compile(r"<(thinking-content-\w+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_QUESTIONS = ("/ask", "/code", "/architect", "/context", "/help")
_SHELL_COMMANDS = ("/run", "/test", "!")
_MARK = "  "  # Aider ends its own lines so, which tells them from a heading or quote in a reply.
_HEAD = 4096

Voice = Literal["prompt", "output", "reply"]


def is_history(text: str) -> bool:
    """A chat that only quotes Aider's header has it further down, or in a fence."""
    header = _HEADER.search(text, 0, _HEAD)
    above = text[: header.start()] if header else ""
    return header is not None and "```" not in above and len(list(filter(str.strip, above.split("\n")))) <= 3


def runs(text: str, folder: str = "") -> Iterator[Conversation]:
    """Each run that has a prompt. The text's lines end in line feeds."""
    marked = _MARKED_PROMPT.search(text) is not None  # An editor may have stripped the marks.
    pieces = _HEADER.split(text)
    seen: Counter[str] = Counter()
    for header, body in zip(map(str.strip, pieces[1::2]), pieces[2::2], strict=True):
        seen[header] += 1
        messages = list(_messages(body.split("\n"), marked))
        prompt = next((each.text for each in messages if each.is_dialogue), None)
        if prompt is not None:
            # The prompt tells apart runs that began in the same second in two projects.
            digest = fingerprint(prompt)[:8]
            models = _MODEL.findall("\n".join(each.text for each in messages if each.role == "tool"))
            yield Conversation(
                source="aider",
                external_id=f"{header.replace(' ', 'T')}-{seen[header]}-{digest}",
                messages=messages,
                folder=folder,
                model=models[-1] if models else "",
                started=parse_timestamp(header),
                ended=parse_timestamp(header),
            )


def _messages(lines: list[str], marked: bool) -> Iterator[Message]:
    asked, question = False, ""
    for voice, run in groupby(_voices(lines, marked), key=lambda line: line[0]):
        text = "\n".join(line for _, line in run).strip("\n").rstrip()
        if not text or text == "<blank>":
            continue
        if voice == "prompt":
            message = _prompt(text)
            if text != question:  # Aider logs the question of an `/ask` a second time.
                yield message
            asked, question = asked or message.is_dialogue, message.text if message.text != text else ""
        elif voice == "reply" and asked:
            question = ""
            yield from _reply(text)
        else:
            yield from _output(text)


def _voices(lines: list[str], marked: bool) -> Iterator[tuple[Voice, str]]:
    """Each line without its marks, and whose it is."""
    voice: Voice = "reply"
    for line, ends_marked in zip(lines, _marked_below(lines), strict=True):
        if _is_prompt(line, marked):
            voice, line = "prompt", line[5:].rstrip()
        elif (line.startswith("> ") or line == ">") and (voice != "reply" or ends_marked or not marked):
            voice, line = "output", line[2:].rstrip()
        elif voice != "output" or not line.strip():
            voice = "reply"
        yield voice, line


def _is_prompt(line: str, marked: bool) -> bool:
    return f"{line} ".startswith("#### ") and (line.endswith(_MARK) or not marked)


def _marked_below(lines: list[str]) -> list[bool]:
    """For each line, whether it or one of the unbroken lines below ends in the mark: long output has it only last."""
    found, marked = [], False
    for line in reversed(lines):
        marked = bool(line.strip()) and (marked or line.endswith(_MARK))
        found.append(marked)
    return found[::-1]


def _prompt(text: str) -> Message:
    command = _COMMAND.fullmatch(text)
    if not command:
        return Message("user", text)
    name, argument = command.groups()
    if name in _QUESTIONS and argument:
        return Message("user", argument)
    return Message(
        "user", text, kind="tool_call", tool=ToolCall(name, command=argument if name in _SHELL_COMMANDS else "")
    )


def _reply(text: str) -> Iterator[Message]:
    for _, thought in _THINKING.findall(text):
        yield Message("assistant", thought.strip(), kind="thinking")
    if said := _THINKING.sub("", text).strip():
        yield Message("assistant", said)


def _output(text: str) -> Iterator[Message]:
    tool = ToolCall("aider")
    if edited := tuple(dict.fromkeys(_EDITED.findall(text))):
        tool = ToolCall("edit", outcome="ok", writes=edited)
        yield Message("assistant", "\n".join(edited), kind="tool_call", tool=tool)
    yield Message("tool", text, kind="tool_result", tool=tool)


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    # A moved file is named relative to the project, or absolutely.
    names = {_FILE_NAME, os.path.expanduser(os.environ.get("AIDER_CHAT_HISTORY_FILE") or _FILE_NAME)}
    found = {folder / name: "" if os.path.isabs(name) else str(folder) for folder in folders for name in names}
    return (file_item(path, hints=(folder,)) for path, folder in found.items() if os.path.isfile(path))


def _read(unit: SourceItem) -> ParseResults:
    if unit.size > limits.WHOLE_FILE_BYTES:
        raise UnreadableError(limits.FILE_TOO_LARGE)
    text = _text(read_log(unit.path))
    if text.strip() and not _HEADER.search(text):
        yield Problem(unit.path, 'no line starts with "# aider chat started at"; the format may have changed')
    yield from runs(text, *unit.hints)


def _claim(path: Path) -> list[SourceItem] | None:
    if not is_history(_text(head(path))):
        return None
    return [file_item(path, hints=(str(path.absolute().parent) if path.name == _FILE_NAME else "",))]


def _text(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


SOURCE = Source(
    name="aider",
    label="Aider",
    version=1,
    folders=lambda: [Path.home()],
    find=_find,
    read=_read,
    claim=_claim,
    in_projects=True,
)
