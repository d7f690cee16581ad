"""Which file someone means, who touched it, and what it says now."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from chronicle import limits
from chronicle.activity.edits import FileEdit, edits_in, is_edit
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects, file_uses, in_project
from chronicle.errors import UsageError
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.paths import absolute, canonical, is_absolute, is_under, last_name
from chronicle.recall.context import account_after, requests_before
from chronicle.search.ranked import message_identity
from chronicle.text.encoding import decode

_LONGEST_PATH = 4096
_LINE = re.compile(r"(.+?)(?::|#L)(\d{1,12})(?:[:-]L?\d+)?:?")


class Touch(Struct, frozen=True):
    row: int
    path: str
    changed: bool


def path_and_line(target: str) -> tuple[str, int | None]:
    """Editors and stack traces may add a column or the end of a range, which is dropped."""
    target = target.strip().strip("`'\"")
    if not target or len(target) > _LONGEST_PATH or re.search(r"[\n\0]", target):
        raise UsageError("Give one file, as PATH or PATH:LINE, such as src/cart.py:42.")
    named = _LINE.fullmatch(target)
    if named and int(named[2]) == 0:
        raise UsageError(f"Lines are numbered from 1, so there is no line 0 in {named[1]}.")
    return (named[1], int(named[2])) if named else (target, None)


def find_touches(archive: Archive, path: str, filters: Filters) -> list[Touch]:
    """A relative path is looked for in the viewer's project alone, unless they stand in none or name another."""
    here = archive.here
    own = in_project(archive, here.project)
    if is_absolute(os.path.expanduser(path)):
        return _touches(archive, path, filters, archive.viewer.folder)
    if filters.project or archive.settings.demo or not (here.main or archive.conversations(limit=1, also=own)):
        return _touches(archive, canonical(path), filters, "")
    for folder in dict.fromkeys((canonical(here.path), here.root)):
        whole = absolute(path, folder)
        if (found := _touches(archive, whole, filters, here.path)) or os.path.exists(whole):
            return found
    return [
        each
        for each in _touches(archive, canonical(path), filters, "")
        if name_of(archive, each.path)[0] == here.project
    ]


def _touches(archive: Archive, path: str, filters: Filters, here: str) -> list[Touch]:
    return [Touch(*use) for use in file_uses(archive, path, across_projects(filters), here)]


def name_of(archive: Archive, path: str) -> tuple[str, str]:
    """Its project and its path within that: the same in every checkout. Outside any project, "" and the path."""
    known = (*archive.folders.values(), *([archive.here] if archive.here.main else []))
    owner = max((each for each in known if is_under(path, each.root)), key=lambda each: len(each.root), default=None)
    return (owner.project, path.removeprefix(owner.root).lstrip("/")) if owner else ("", path)


def on_disk(archive: Archive, typed: str, recorded: list[Touch]) -> Path | None:
    """The viewer's own copy, else one that a conversation used. A viewer with no folder is on another machine."""
    if not archive.viewer.folder:
        return None
    own = absolute(os.path.expanduser(typed), archive.viewer.folder)
    name = name_of(archive, recorded[0].path) if recorded else None
    if name is None or is_absolute(os.path.expanduser(typed)):
        copies = [own]
    elif name[0] == archive.here.project:
        copies = [absolute(name[1], archive.here.root)]
    else:
        copies = [each.path for each in sorted(recorded, key=lambda each: -each.row)]
    return next((Path(each) for each in copies if os.path.isfile(each)), None)


def lines_of(archive: Archive, file: Path) -> list[str] | None:
    """Masked as a whole, since a key of many lines can't be told from one of them. None if it can't be read."""
    try:
        if file.stat().st_size > limits.WHOLE_FILE_BYTES:
            return None
        text = archive.mask(decode(file.read_bytes()))
    except OSError:
        return None
    return [line.strip() for line in text.removesuffix("\n").split("\n")] if text else []


_SEARCHED_FOR_A_LINE = 300  # Conversations.
_TELLING_CHARS = 16  # A shorter line, such as `else:`, is known only by its neighbours.
_SHORTEST_FRAGMENT = 6

Finding = Literal["file", "line", "line_unmatched", "past_the_end", "unreadable", "ambiguous", "untouched", "outside"]


class FileHistory(Struct, frozen=True):
    """What one conversation did to the file."""

    conversation: ConversationInfo
    message: NumberedMessage  # Its last edit, or its first read.
    edits: list[FileEdit]  # Empty if it only read it.
    requests: list[NumberedMessage]
    conclusion: NumberedMessage | None


class Blame(Struct, kw_only=True):
    path: str
    finding: Finding
    line: int | None = None
    line_text: str = ""
    line_count: int = 0
    histories: list[FileHistory] = []  # Changes, then reads; each newest first.
    changed_by: int = 0
    read_by: int = 0
    candidates: list[str] = []


def blame_file(archive: Archive, target: str, filters: Filters = NO_FILTERS, limit: int = 10) -> Blame:
    path, line = path_and_line(target)
    touches = find_touches(archive, path, filters)
    answer = Blame(path=archive.mask(path), finding="file", line=line)
    names = {name_of(archive, each): each for each in {touch.path for touch in touches}}
    if len(names) > 1 and not is_absolute(path):
        answer.finding, answer.candidates = "ambiguous", sorted(names.values())
        return answer
    if not touches and not _is_in_a_project(archive, path):
        answer.finding = "outside"
        return answer
    file = on_disk(archive, path, touches) if line else None
    lines = lines_of(archive, file) if file else None
    if line and lines is not None and line > len(lines):
        answer.finding, answer.line_count = "past_the_end", len(lines)
    elif not touches:
        answer.finding = "untouched"
    else:
        history = _History(archive, filters, touches)
        if line and lines is None:
            answer.finding = "unreadable"
        elif line and lines:
            answer.line_text, answer.histories = lines[line - 1], history.of_line(lines, line - 1)[:limit]
            answer.finding = "line" if answer.histories else "line_unmatched"
        answer.histories = answer.histories or history.of_file(limit)
        answer.changed_by, answer.read_by = len(history.changers), len(history.readers)
    return answer


def _is_in_a_project(archive: Archive, path: str) -> bool:
    """One that the viewer may see."""
    whole = canonical(os.path.expanduser(path))
    return not is_absolute(whole) or bool(
        (project := name_of(archive, whole)[0])
        and (project == archive.here.project or archive.conversations(limit=1, also=in_project(archive, project)))
    )


class _History:
    def __init__(self, archive: Archive, filters: Filters, touches: Sequence[Touch]) -> None:
        self._archive, self._filters = archive, filters
        self._paths = {each.path for each in touches}
        self._name = last_name(touches[0].path)
        conversations = archive.by_row(each.row for each in touches).values()
        changed = {each.row for each in touches if each.changed}
        self.changers = [conversation for conversation in conversations if conversation.row in changed]
        self.readers = [
            conversation
            for conversation in conversations
            if conversation.row not in changed and conversation.external_id != archive.viewer.session
        ]

    def of_file(self, limit: int) -> list[FileHistory]:
        histories: dict[object, FileHistory] = {}
        for conversation in (*self.changers, *self.readers):
            if len(histories) == limit:
                break
            edits = self._edits(conversation)
            if message := edits[-1].message if edits else next(self._reads(conversation), None):
                # A fork repeats its parent's edits.
                histories.setdefault(message_identity(conversation, message), self._visit(conversation, message, edits))
            elif conversation in self.readers:
                self.readers.remove(conversation)  # All it has is an edit or a read that failed.
        return list(histories.values())

    def of_line(self, lines: Sequence[str], place: int) -> list[FileHistory]:
        """The edits that brought the line in, the latest first."""
        made = [
            (conversation, edit)
            for conversation in self.changers[:_SEARCHED_FOR_A_LINE]
            for edit in self._edits(conversation)
        ]
        made.sort(key=lambda each: each[1].message.time or each[0].ended or 0)
        origins: dict[object, tuple[ConversationInfo, FileEdit]] = {}
        is_there = False
        for conversation, edit in made:
            if _writes(edit, lines, place):
                # Writing a whole file again repeats the lines that were already in it.
                if edit.old or not is_there:
                    origins.pop(message_identity(conversation, edit.message), None)
                    origins[message_identity(conversation, edit.message)] = conversation, edit
                is_there = True
            elif lines[place] in edit.removed:
                is_there = False
        return [self._visit(conversation, edit.message, [edit]) for conversation, edit in reversed(origins.values())]

    def _visit(self, conversation: ConversationInfo, message: NumberedMessage, edits: list[FileEdit]) -> FileHistory:
        subject = [self._name, *(line for edit in edits for line in edit.added[:20])]
        account = account_after(self._archive, conversation, message, subject) if edits else None
        return FileHistory(
            conversation,
            message,
            edits,
            requests_before(self._archive, conversation, [edit.message for edit in edits] or [message]),
            account,
        )

    def _calls(self, conversation: ConversationInfo, changing: bool) -> Iterator[NumberedMessage]:
        def wanted(message: Message) -> bool:
            tool = message.tool
            if message.kind != "tool_call" or tool is None or not self._filters.covers(message.time):
                return False
            paths = (tool.writes if is_edit(message) else ()) if changing else tool.reads
            return any(self._name in path for path in paths)

        return self._archive.messages(conversation, wanted=wanted)

    def _edits(self, conversation: ConversationInfo) -> list[FileEdit]:
        every = (edit for call in self._calls(conversation, changing=True) for edit in edits_in(conversation, call))
        return [edit for edit in every if edit.path in self._paths]

    def _reads(self, conversation: ConversationInfo) -> Iterator[NumberedMessage]:
        for call in self._calls(conversation, changing=False):
            assert call.tool
            folder = absolute(call.tool.folder, conversation.folder.path)
            if call.tool.outcome != "failed" and any(absolute(each, folder) in self._paths for each in call.tool.reads):
                yield call


def _writes(edit: FileEdit, lines: Sequence[str], place: int) -> bool:
    """Whether the edit put this line of the file there, and not just a line like it."""
    text, added = lines[place], edit.added
    if text not in added:
        return bool(text) and _writes_part(edit, text)
    if lines.count(text) == 1 and (len(text) >= _TELLING_CHARS or len(edit.new) == 1):
        return True
    before = next(filter(None, reversed(lines[:place])), None)
    after = next(filter(None, lines[place + 1 :]), None)
    for at in (at for at, line in enumerate(edit.new) if line == text):
        quoted = [
            (edit.new[at + step], near) for step, near in ((-1, before), (1, after)) if 0 <= at + step < len(edit.new)
        ]
        if quoted and all(theirs == ours for theirs, ours in quoted):
            return True
    return False


def _writes_part(edit: FileEdit, text: str) -> bool:
    """An edit may replace a few words inside a line, as `timeout=30` by `timeout=60`."""
    if len(edit.old) != 1 or len(edit.new) != 1 or "*** Begin Patch" in edit.message.text:
        return False
    part = edit.new[0]
    stands_whole = re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text)
    return len(part) >= max(_SHORTEST_FRAGMENT, len(text) // 5) and bool(stands_whole) and part not in edit.old[0]
