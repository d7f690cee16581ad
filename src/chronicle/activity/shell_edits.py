"""The files that commands wrote with a here-document or `sed -i`, or moved. Other commands' changes can't be known."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chronicle.activity.edits import FileEdit, edits, is_edit
from chronicle.activity.runs import is_command
from chronicle.activity.shell import ShellStep, steps, steps_with_folders
from chronicle.model import Message, NumberedMessage
from chronicle.paths import absolute, basename

FILE_PROGRAMS = ("cat", "tee", "sed", "mv")
_MAY_WRITE = re.compile(r"\b(?:cat|tee) .{0,300}<<|\bsed .{0,40}-i|\bmv ")
_REDIRECTION = re.compile(r"""(?<![\d&])>>? *["']?([^\s"'<>&]+)""")
_SUBSTITUTION = re.compile(r"[\d,]*s([/|#])((?:\\.|(?!\1)[^\\])*)\1((?:\\.|(?!\1)[^\\])*)\1")
_FILE_NAME = re.compile(r"[^\s$*\\]*\.\w+")


class FileMove(NamedTuple):
    old_path: str
    new_path: str


def may_write(message: Message) -> bool:
    """Whether `all_edits` or `moves` may find anything in the message."""
    tool = message.tool
    if tool and is_command(message):
        return tool.outcome != "declined" and _MAY_WRITE.search(tool.command) is not None
    return is_edit(message)


def all_edits(messages: Iterable[NumberedMessage], folder: str) -> Iterator[FileEdit]:
    """The edits that tools and commands made, in order."""
    for message in messages:
        yield from edits([message], folder)
        for step, step_folder in _steps_that_ran(message, folder):
            paths, old, new = _change(step)
            outcome = message.tool.outcome if message.tool and message.tool.outcome == "ok" else "unknown"
            for path in paths:
                yield FileEdit(message, absolute(path, step_folder), outcome, _lines(old), _lines(new))


def writes_known_files(command: str) -> bool:
    """Whether `all_edits` reads the command as an edit."""
    return any(_change(step)[0] for step in steps(command))


def moves(message: NumberedMessage, folder: str) -> Iterator[FileMove]:
    """The files that the call renamed, with `mv`, `git mv` or a patch."""
    if message.tool and is_edit(message):
        start = absolute(message.tool.folder, folder)
        for paths in re.findall(r"^\*\*\* Update File: (.+)\n\*\*\* Move to: (.+)", message.text, re.MULTILINE):
            yield FileMove(*(absolute(path.strip(), start) for path in paths))
    for step, step_folder in _steps_that_ran(message, folder):
        match [word for word in (step.program, *step.arguments) if not word.startswith("-")]:
            case ["mv", *sources, target] | ["git", "mv", *sources, target]:
                for source in sources:
                    into_folder = "." in basename(source) and (target.endswith("/") or "." not in basename(target)[1:])
                    new_path = f"{target}/{basename(source)}" if into_folder else target
                    yield FileMove(absolute(source, step_folder), absolute(new_path, step_folder))


def _steps_that_ran(message: NumberedMessage, folder: str) -> Iterator[tuple[ShellStep, str]]:
    """Of a command that failed, only a here-document is trusted: it is usually the program after it that fails."""
    if (tool := message.tool) and is_command(message) and may_write(message):
        for step, step_folder in steps_with_folders(tool.command, absolute(tool.folder, folder)):
            if tool.outcome != "failed" or (step.here_document and step.operator):
                yield step, step_folder


def _change(step: ShellStep) -> tuple[list[str], str, str]:
    """The files that the step writes, with the old and the new text."""
    operands = [word for word in step.arguments if word and not word.startswith("-")]
    if step.program in ("cat", "tee") and step.here_document:
        targets = operands if step.program == "tee" else _REDIRECTION.findall(step.text)
        return [path for path in targets if "$" not in path and not path.startswith("/dev/")], "", step.here_document
    if step.program == "sed" and operands and any(word.startswith(("-i", "--in-place")) for word in step.arguments):
        found = _SUBSTITUTION.match(operands[0], 0, 2000)
        old, new = (re.sub(r"\\b|\\(.)|^\^|\$$", r"\1", side) for side in found.group(2, 3)) if found else ("", "")
        return list(filter(_FILE_NAME.fullmatch, operands[1:])), old, new
    return [], "", ""


def _lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n"))))
