"""The files that tool calls read and changed, and the lines that each edit removed and added.

`folder` is the conversation's working folder. Paths are absolute, unless the conversation has no folder.
"""

import os
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from chronicle.model import Message, NumberedMessage, Outcome, ToolCall
from chronicle.paths import absolute, below

_PATCH_HEADING = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$")
_DIFF_HEADER = re.compile(r"^(?:\w+: )?--- .*\n\+\+\+ .*\n", re.MULTILINE)
_SEARCH_MARKER = re.compile(r"(?:\w+: )?\+?(?:<{5,}|-{5,}) SEARCH")
_DIVIDER_MARKER = re.compile(r"\+?={5,}$")
_REPLACE_MARKER = re.compile(r"\+?(?:>{5,}|\+{5,}) REPLACE")
# What these tools are given is a file's own text, even where it looks like such a block.
_PLAIN_TEXT_TOOL = re.compile(r"write|create|^(?:multi)?edit$", re.IGNORECASE)
_FORMATTING = str.maketrans("", "", " \t\r'\"")


class FileEdit(Struct):
    """What one tool call did to one file. Lines are stripped, and blank ones are left out."""

    message: NumberedMessage  # The tool call.
    path: str
    outcome: Outcome  # "ok" or "unknown".
    old: list[str] = []  # Both sides include the unchanged lines that the edit quotes for context.
    new: list[str] = []

    @property
    def added(self) -> list[str]:
        old = set(self.old)
        return [line for line in self.new if line not in old]

    @property
    def removed(self) -> list[str]:
        new = set(self.new)
        return [line for line in self.old if line not in new]


def line_key(line: str) -> str:
    """A line without what formatters change: spaces, the kind of quotes, and a final comma or semicolon."""
    return line.translate(_FORMATTING).rstrip(",;")


def is_edit(message: Message) -> bool:
    """Whether the message is a tool call that changed a file. One that failed or was declined changed nothing."""
    tool = message.tool
    return message.kind == "tool_call" and tool is not None and bool(tool.writes) and not tool.had_no_effect


def edits(messages: Iterable[NumberedMessage], folder: str) -> Iterator[FileEdit]:
    """The edits among the messages, in order. A call that changed several files yields one edit for each."""
    for message in messages:
        if message.tool and is_edit(message):
            yield from _parse_edits(message, message.tool, folder)


def edited_paths(message: Message, folder: str) -> list[str]:
    """The files that the message changed, if it is an edit. Cheaper than `edits`, which also parses the diff."""
    tool = message.tool
    return [_full_path(path, tool.folder, folder) for path in tool.writes] if tool and is_edit(message) else []


def read_paths(message: Message, folder: str) -> list[str]:
    """The files that the message read, if it is a tool call that went through."""
    tool = message.tool
    if message.kind != "tool_call" or tool is None or tool.had_no_effect:
        return []
    return [_full_path(path, tool.folder, folder) for path in tool.reads]


def touched_paths(messages: Iterable[Message], folder: str, *, expand_home: bool) -> dict[str, bool]:
    """Map every path that a tool call tried to read or write to whether any call changed it.

    The archive stores this result. Pass `expand_home` only for this machine's conversations, where `~` is ours.
    """
    tools = (message.tool for message in messages if message.kind == "tool_call" and message.tool)
    uses = {(tool.folder, tool.reads, tool.writes, not tool.had_no_effect) for tool in tools}
    touched: dict[str, bool] = {}
    for tool_folder, reads, writes, succeeded in uses:
        for path in (*reads, *writes):
            expanded = os.path.expanduser(path) if expand_home and path.startswith("~/") else path
            full_path = _full_path(expanded, tool_folder, folder)
            touched[full_path] = touched.get(full_path, False) or (succeeded and path in writes)
    return touched


def signed_lines(text: str, tool: ToolCall) -> Iterator[tuple[str, str, str]]:
    """Read a call's text as a diff, a patch of several files, or SEARCH/REPLACE blocks.

    Yield each line's path, sign and text. The sign is "+", "-" or " ", or "@" for a hunk's heading, or else "".
    """
    paths, has_blocks = tool.writes, not _PLAIN_TEXT_TOOL.search(tool.name)
    path, block_sign, prefix = paths[0], "", ""
    for line in _DIFF_HEADER.sub("", text).split("\n"):
        if heading := _PATCH_HEADING.match(line):
            path = heading[1] if heading[1] in paths else path
        elif line in paths:
            path = line
        elif has_blocks and (next_sign := _block_sign_after(line, block_sign)) != block_sign:
            block_sign, prefix = next_sign, "+" * line.startswith(("+<", "+-", "+="))
        elif block_sign:
            yield path, block_sign, line.removeprefix(prefix)  # The blocks may be an argument that is new text.
        elif line.startswith("@@"):
            yield path, "@", line.rpartition("@@")[2].strip()
        else:
            yield (path, line[0], line[1:]) if line.startswith(("+", "-", " ")) else (path, "", line)


def relative_path(path: str, root: str) -> str:
    """The path from `root`, or "." for `root` itself. A path outside it is returned unchanged. Both are canonical."""
    rest = below(path, root)
    return path if rest is None else rest or "."


def _full_path(path: str, tool_folder: str, folder: str) -> str:
    return absolute(path, absolute(tool_folder, folder))


def _parse_edits(call: NumberedMessage, tool: ToolCall, folder: str) -> Iterable[FileEdit]:
    by_path = {path: FileEdit(call, _full_path(path, tool.folder, folder), tool.outcome) for path in tool.writes}
    for path, sign, text in signed_lines(call.text, tool):
        if text := text.strip():
            by_path[path].old += [text] if sign in ("-", " ") else []
            by_path[path].new += [text] if sign in ("+", " ") else []
    return by_path.values()


def _block_sign_after(line: str, sign: str) -> str:
    """Track a SEARCH/REPLACE block: "-" inside its search half, "+" inside its replace half, and "" outside."""
    if _SEARCH_MARKER.match(line):
        return "-"
    if sign == "-" and _DIVIDER_MARKER.match(line):
        return "+"
    return "" if _REPLACE_MARKER.match(line) else sign
