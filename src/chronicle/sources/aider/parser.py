"""Parses Aider's Markdown history, in which each run is one conversation."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal

from chronicle import limits
from chronicle.errors import UnreadableError
from chronicle.model import Conversation, Message, Problem, ToolCall
from chronicle.sources.aider import HISTORY_FILE
from chronicle.sources.aider.revision import upgrade as upgrade
from chronicle.sources.kit.jsonl import read_head, read_log
from chronicle.sources.kit.source import ParseResults, SourceItem, file_item
from chronicle.text.dates import parse_timestamp
from chronicle.text.encoding import fingerprint

_HEADER = re.compile(r"^# aider chat started at (.+)$", re.IGNORECASE | re.MULTILINE)
_MARKED_PROMPT = re.compile(r"^#### .*  $", re.MULTILINE)
_MODEL = re.compile(r"^(?:Main model|Models?): (\S+)", re.MULTILINE)
_EDITED = re.compile(r"^Applied edit to (.+)$", re.MULTILINE)
_COMMAND = re.compile(r"(/[a-z-]+(?!\S)|!)\s*(.*)", re.DOTALL)
_THINKING = re.compile(r"<(thinking-content-\w+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_QUESTION_COMMANDS = ("/ask", "/code", "/architect", "/context", "/help")
_SHELL_COMMANDS = ("/run", "/test", "!")
_HARD_BREAK = "  "  # Aider marks its own lines with this ending, which tells them from a heading or quote in a reply.
_MAX_HEADER_OFFSET = 4096

_LineKind = Literal["prompt", "output", "reply"]


def detect(path: Path) -> list[SourceItem] | None:
    if not is_history(_normalize_newlines(read_head(path))):
        return None
    return [file_item(path, hints=(str(path.absolute().parent) if path.name == HISTORY_FILE else "",))]


def parse(item: SourceItem) -> ParseResults:
    if item.size > limits.WHOLE_FILE_BYTES:
        raise UnreadableError(limits.FILE_TOO_LARGE)
    text = _normalize_newlines(read_log(item.path))
    if text.strip() and not _HEADER.search(text):
        yield Problem(item.path, 'no line starts with "# aider chat started at"; the format may have changed')
    yield from parse_runs(text, *item.hints)


def is_history(text: str) -> bool:
    """Whether the text starts with Aider's header. A chat that only quotes it has it further down, or in a fence."""
    header = _HEADER.search(text, 0, _MAX_HEADER_OFFSET)
    above = text[: header.start()] if header else ""
    return header is not None and "```" not in above and len(list(filter(str.strip, above.split("\n")))) <= 3


def parse_runs(text: str, folder: str = "") -> Iterator[Conversation]:
    """Yield a conversation for each run that has a prompt. The text's lines must end in line feeds."""
    has_marks = _MARKED_PROMPT.search(text) is not None  # An editor may have stripped the trailing spaces.
    pieces = _HEADER.split(text)
    seen: Counter[str] = Counter()
    for header, body in zip(map(str.strip, pieces[1::2]), pieces[2::2], strict=True):
        seen[header] += 1
        messages = list(_run_messages(body.split("\n"), has_marks))
        prompt = next((message.text for message in messages if message.is_dialogue), None)
        if prompt is not None:
            # The prompt distinguishes runs that started in the same second in two projects.
            prompt_hash = fingerprint(prompt)[:8]
            models = _MODEL.findall("\n".join(message.text for message in messages if message.role == "tool"))
            conversation = Conversation(
                source="aider",
                external_id=f"{header.replace(' ', 'T')}-{seen[header]}-{prompt_hash}",
                messages=messages,
                folder=folder,
                model=models[-1] if models else "",
                started=parse_timestamp(header),
                ended=parse_timestamp(header),
            )
            upgrade(conversation)
            yield conversation


def _run_messages(lines: list[str], has_marks: bool) -> Iterator[Message]:
    has_prompt, question = False, ""
    for kind, group in groupby(_classify_lines(lines, has_marks), key=lambda line: line[0]):
        text = "\n".join(line for _, line in group).strip("\n").rstrip()
        if not text or text == "<blank>":
            continue
        if kind == "prompt":
            message = _prompt_message(text)
            if text != question:  # Aider logs the question of an `/ask` a second time.
                yield message
            has_prompt, question = has_prompt or message.is_dialogue, message.text if message.text != text else ""
        elif kind == "reply" and has_prompt:
            question = ""
            yield from _reply_messages(text)
        else:
            yield from _output_messages(text)


def _classify_lines(lines: list[str], has_marks: bool) -> Iterator[tuple[_LineKind, str]]:
    """Yield each line's kind, and the line without Aider's markup."""
    kind: _LineKind = "reply"
    for line, in_marked_block in zip(lines, _in_marked_block(lines), strict=True):
        if _is_prompt(line, has_marks):
            kind, line = "prompt", line[5:].rstrip()
        elif (line.startswith("> ") or line == ">") and (kind != "reply" or in_marked_block or not has_marks):
            kind, line = "output", line[2:].rstrip()
        elif kind != "output" or not line.strip():
            kind = "reply"
        yield kind, line


def _is_prompt(line: str, has_marks: bool) -> bool:
    return f"{line} ".startswith("#### ") and (line.endswith(_HARD_BREAK) or not has_marks)


def _in_marked_block(lines: list[str]) -> list[bool]:
    """For each line, return whether it or a later line of its paragraph is marked. Long output marks only its last."""
    flags, is_marked = [], False
    for line in reversed(lines):
        is_marked = bool(line.strip()) and (is_marked or line.endswith(_HARD_BREAK))
        flags.append(is_marked)
    return flags[::-1]


def _prompt_message(text: str) -> Message:
    command = _COMMAND.fullmatch(text)
    if not command:
        return Message("user", text)
    name, argument = command.groups()
    if name in _QUESTION_COMMANDS and argument:
        return Message("user", argument)
    return Message(
        "user", text, kind="tool_call", tool=ToolCall(name, command=argument if name in _SHELL_COMMANDS else "")
    )


def _reply_messages(text: str) -> Iterator[Message]:
    for _, thought in _THINKING.findall(text):
        yield Message("assistant", thought.strip(), kind="thinking")
    if reply := _THINKING.sub("", text).strip():
        yield Message("assistant", reply)


def _output_messages(text: str) -> Iterator[Message]:
    tool = ToolCall("aider")
    if edited := tuple(dict.fromkeys(_EDITED.findall(text))):
        tool = ToolCall("edit", outcome="ok", writes=edited)
        yield Message("assistant", "\n".join(edited), kind="tool_call", tool=tool)
    yield Message("tool", text, kind="tool_result", tool=tool)


def _normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
