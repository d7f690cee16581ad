"""What a recorded edit did to each file, in whichever notation its app used."""

import re

from msgspec import Struct

from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.paths import absolute, canonical, is_under

_PATCH_HEADING = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|(Move to)): (.+?)\s*$")
_SEARCH = re.compile(r"(?:\w+: )?\+?(?:<{5,}|-{5,}) SEARCH")
_DIVIDER = re.compile(r"\+?={5,}$")
_REPLACE = re.compile(r"\+?(?:>{5,}|\+{5,}) REPLACE")


class FileEdit(Struct):
    """Its lines are stripped, and none is blank."""

    message: NumberedMessage
    path: str  # Absolute, where the conversation has a folder.
    old: list[str] = []
    new: list[str] = []

    @property
    def outcome(self) -> str:
        return self.message.tool.outcome if self.message.tool else "unknown"

    @property
    def added(self) -> list[str]:
        """An edit quotes the lines around a change on both of its sides."""
        old = set(self.old)
        return [line for line in self.new if line not in old]

    @property
    def removed(self) -> list[str]:
        new = set(self.new)
        return [line for line in self.old if line not in new]


def is_edit(message: Message) -> bool:
    """One that failed changed nothing."""
    tool = message.tool
    return message.kind == "tool_call" and tool is not None and bool(tool.writes) and tool.outcome != "failed"


def edits_in(conversation: ConversationInfo, call: NumberedMessage) -> list[FileEdit]:
    assert call.tool, "only a tool call is an edit"
    folder = absolute(call.tool.folder, canonical(conversation.folder.path))
    edits = {path: FileEdit(call, absolute(path, folder)) for path in call.tool.writes}
    edit, side = next(iter(edits.values())), ""
    for line in call.text.split("\n"):
        if heading := _PATCH_HEADING.match(line):
            edit = edits.get(heading[2], edit)
        elif line in edits:
            edit = edits[line]
        elif (following := _side_after(line, side)) != side:
            side = following
        else:
            sign, text = (side, line) if side else (line[:1], line[1:])
            if (text := text.strip()) and not line.startswith(("--- ", "+++ ")):
                edit.old += [text] if sign in "- " else []
                edit.new += [text] if sign in "+ " else []
    return list(edits.values())


def _side_after(line: str, side: str) -> str:
    """In a SEARCH and REPLACE block, markers stand for the signs of a diff."""
    if _SEARCH.match(line):
        return "-"
    if side == "-" and _DIVIDER.match(line):
        return "+"
    return "" if _REPLACE.match(line) else side


def relative_path(path: str, root: str) -> str:
    return path.removeprefix(root).lstrip("/") or "." if is_under(path, root) else path
