"""The conversations behind a file, or behind one line of it."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from chronicle.archive.filters import Filters
from chronicle.archive.reading import EVERYTHING, Archive, Chat, Entry
from chronicle.insights.work import files
from chronicle.insights.work.edits import Edit, edits_in, is_edit
from chronicle.insights.work.finding import chats_at, in_project
from chronicle.insights.work.talk import account_after, requests_before
from chronicle.model import Message
from chronicle.search.ranked import identity
from chronicle.text.paths import absolute, canonical, is_absolute, last_name

_SEARCHED_FOR_A_LINE = 300  # Conversations.
_TELLING_CHARS = 16  # A shorter line, such as `else:`, is known only by its neighbours.
_SHORTEST_FRAGMENT = 6

Finding = Literal["file", "line", "line_unmatched", "past_the_end", "unreadable", "ambiguous", "untouched", "outside"]


class Visit(Struct, frozen=True):
    """What one conversation did to the file."""

    chat: Chat
    entry: Entry  # Its last edit, or its first read.
    edits: list[Edit]  # Empty if it only read it.
    requests: list[Entry]
    account: Entry | None


class Blame(Struct, kw_only=True):
    path: str
    finding: Finding
    line: int | None = None
    line_text: str = ""
    line_count: int = 0
    visits: list[Visit] = []  # Changes, then reads; each newest first.
    changed_by: int = 0
    read_by: int = 0
    candidates: list[str] = []


def blame(archive: Archive, target: str, filters: Filters = EVERYTHING, limit: int = 10) -> Blame:
    path, line = files.path_and_line(target)
    touches = files.touches(archive, path, filters)
    answer = Blame(path=archive.mask(path), finding="file", line=line)
    names = {files.name_of(archive, each): each for each in {touch.path for touch in touches}}
    if len(names) > 1 and not is_absolute(path):
        answer.finding, answer.candidates = "ambiguous", sorted(names.values())
        return answer
    if not touches and not _is_in_a_project(archive, path):
        answer.finding = "outside"
        return answer
    file = files.on_disk(archive, path, touches) if line else None
    lines = files.lines_of(archive, file) if file else None
    if line and lines is not None and line > len(lines):
        answer.finding, answer.line_count = "past_the_end", len(lines)
    elif not touches:
        answer.finding = "untouched"
    else:
        history = _History(archive, filters, touches)
        if line and lines is None:
            answer.finding = "unreadable"
        elif line and lines:
            answer.line_text, answer.visits = lines[line - 1], history.of_line(lines, line - 1)[:limit]
            answer.finding = "line" if answer.visits else "line_unmatched"
        answer.visits = answer.visits or history.of_file(limit)
        answer.changed_by, answer.read_by = len(history.changers), len(history.readers)
    return answer


def _is_in_a_project(archive: Archive, path: str) -> bool:
    """One that the viewer may see."""
    whole = canonical(os.path.expanduser(path))
    return not is_absolute(whole) or bool(
        (project := files.name_of(archive, whole)[0])
        and (project == archive.here.project or archive.chats(limit=1, also=in_project(archive, project)))
    )


class _History:
    def __init__(self, archive: Archive, filters: Filters, touches: Sequence[files.Touch]) -> None:
        self._archive, self._filters = archive, filters
        self._paths = {each.path for each in touches}
        self._name = last_name(touches[0].path)
        chats = chats_at(archive, (each.row for each in touches)).values()
        changed = {each.row for each in touches if each.changed}
        self.changers = [chat for chat in chats if chat.row in changed]
        self.readers = [
            chat for chat in chats if chat.row not in changed and chat.external_id != archive.viewer.session
        ]

    def of_file(self, limit: int) -> list[Visit]:
        visits: dict[object, Visit] = {}
        for chat in (*self.changers, *self.readers):
            if len(visits) == limit:
                break
            edits = self._edits(chat)
            if entry := edits[-1].entry if edits else next(self._reads(chat), None):
                # A fork repeats its parent's edits.
                visits.setdefault(identity(chat, entry), self._visit(chat, entry, edits))
            elif chat in self.readers:
                self.readers.remove(chat)  # All it has is an edit or a read that failed.
        return list(visits.values())

    def of_line(self, lines: Sequence[str], place: int) -> list[Visit]:
        """The edits that brought the line in, the latest first."""
        made = [(chat, edit) for chat in self.changers[:_SEARCHED_FOR_A_LINE] for edit in self._edits(chat)]
        made.sort(key=lambda each: each[1].entry.time or each[0].ended or 0)
        origins: dict[object, tuple[Chat, Edit]] = {}
        is_there = False
        for chat, edit in made:
            if _writes(edit, lines, place):
                # Writing a whole file again repeats the lines that were already in it.
                if edit.old or not is_there:
                    origins.pop(identity(chat, edit.entry), None)
                    origins[identity(chat, edit.entry)] = chat, edit
                is_there = True
            elif lines[place] in edit.removed:
                is_there = False
        return [self._visit(chat, edit.entry, [edit]) for chat, edit in reversed(origins.values())]

    def _visit(self, chat: Chat, entry: Entry, edits: list[Edit]) -> Visit:
        subject = [self._name, *(line for edit in edits for line in edit.added[:20])]
        account = account_after(self._archive, chat, entry, subject) if edits else None
        return Visit(
            chat, entry, edits, requests_before(self._archive, chat, [edit.entry for edit in edits] or [entry]), account
        )

    def _calls(self, chat: Chat, changing: bool) -> Iterator[Entry]:
        def wanted(message: Message) -> bool:
            tool = message.tool
            if message.kind != "tool_call" or tool is None or not self._filters.covers(message.time):
                return False
            paths = (tool.writes if is_edit(message) else ()) if changing else tool.reads
            return any(self._name in path for path in paths)

        return self._archive.entries(chat, wanted=wanted)

    def _edits(self, chat: Chat) -> list[Edit]:
        every = (edit for call in self._calls(chat, changing=True) for edit in edits_in(chat, call))
        return [edit for edit in every if edit.path in self._paths]

    def _reads(self, chat: Chat) -> Iterator[Entry]:
        for call in self._calls(chat, changing=False):
            assert call.tool
            folder = absolute(call.tool.folder, chat.folder.path)
            if call.tool.outcome != "failed" and any(absolute(each, folder) in self._paths for each in call.tool.reads):
                yield call


def _writes(edit: Edit, lines: Sequence[str], place: int) -> bool:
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


def _writes_part(edit: Edit, text: str) -> bool:
    """An edit may replace a few words inside a line, as `timeout=30` by `timeout=60`."""
    if len(edit.old) != 1 or len(edit.new) != 1 or "*** Begin Patch" in edit.entry.text:
        return False
    part = edit.new[0]
    stands_whole = re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text)
    return len(part) >= max(_SHORTEST_FRAGMENT, len(text) // 5) and bool(stands_whole) and part not in edit.old[0]
