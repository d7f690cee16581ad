"""Finding the conversations that changed or read a file, or that wrote one of its lines."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from chronicle.activity.edits import FileEdit, edits, read_paths
from chronicle.archive.filters import Filters
from chronicle.archive.places.checkouts import FileUse
from chronicle.archive.reading import Archive
from chronicle.errors import UsageError
from chronicle.model import ConversationInfo, Message, NumberedMessage
from chronicle.paths import basename, is_absolute
from chronicle.recall.context import conclusion_after, requests_before
from chronicle.recall.files import find_uses, is_outside_every_project, read_current_lines
from chronicle.search.ranked import message_identity

_MAX_PATH_CHARS = 4096
_MAX_CONVERSATIONS_FOR_A_LINE = 300
_MIN_DISTINCTIVE_CHARS = 16  # A shorter line, such as `else:`, can be identified only by its neighbors.
_MIN_FRAGMENT_CHARS = 6
# Editors and stack traces may add a column or the end of a range after the line number.
_PATH_AND_LINE = re.compile(r"(.+?)(?::|#L)(\d{1,12})(?:[:-]L?\d+)?:?")

BlameFinding = Literal[
    "file",  # No line was asked for.
    "line",  # The histories are those of the edits that wrote the line.
    "line_unmatched",  # No recorded edit wrote the line, so the histories are the whole file's.
    "unreadable",  # The file can't be read to look the line up, so the histories are the whole file's.
    "past_the_end",
    "ambiguous",  # The path fits several files: see `candidates`.
    "untouched",
    "outside",  # Untouched, and in no known project.
]


class FileHistory(Struct, frozen=True):
    """What one conversation did to the file."""

    conversation: ConversationInfo
    message: NumberedMessage  # Its last edit, or else its first read.
    edits: list[FileEdit]  # Empty if it only read the file.
    requests: list[NumberedMessage]
    conclusion: NumberedMessage | None


class Blame(Struct, kw_only=True):
    path: str
    finding: BlameFinding
    line: int | None = None
    line_text: str = ""
    line_count: int = 0  # Set only if the line is past the end.
    histories: list[FileHistory] = []  # Those with edits and then those with only reads, each newest first.
    changed_by: int = 0  # This and the next count conversations.
    read_by: int = 0
    candidates: list[str] = []


def blame_file(archive: Archive, target: str, filters: Filters, limit: int) -> Blame:
    """`target` is `PATH` or `PATH:LINE`."""
    path, line = _parse_target(target)
    uses = find_uses(archive, path, filters)
    blame = Blame(path=archive.mask(path), finding="file", line=line)
    # Of a file's copies in several checkouts, the one with the shortest path is listed.
    copies = sorted({use.path for use in uses}, key=lambda copy: (len(copy), copy), reverse=True)
    if copies and not is_absolute(path) and not archive.checkouts.are_one_file(copies):
        files = {archive.checkouts.identity(copy): copy for copy in copies}
        blame.finding, blame.candidates = "ambiguous", sorted(files.values())
        return blame
    if not uses and is_outside_every_project(archive, path):
        blame.finding = "outside"
        return blame
    lines = read_current_lines(archive, path, uses) if line else None
    if line and lines is not None and line > len(lines):
        blame.finding, blame.line_count = "past_the_end", len(lines)
    elif not uses:
        blame.finding = "untouched"
    else:
        tracer = _FileTracer(archive, filters, uses)
        if line and lines:
            blame.line_text, blame.histories = lines[line - 1], tracer.line_histories(lines, line - 1)[:limit]
            blame.finding = "line" if blame.histories else "line_unmatched"
        elif line:
            blame.finding = "unreadable"
        blame.histories = blame.histories or tracer.file_histories(limit)
        blame.changed_by, blame.read_by = len(tracer.writers), len(tracer.readers)
    return blame


def _parse_target(target: str) -> tuple[str, int | None]:
    target = target.strip().strip("`'\"")
    if not target or len(target) > _MAX_PATH_CHARS or re.search(r"[\n\0]", target):
        raise UsageError("Give one file, as PATH or PATH:LINE, such as src/cart.py:42.")
    if not (match := _PATH_AND_LINE.fullmatch(target)):
        return target, None
    path, line = match[1], int(match[2])
    if line == 0:
        raise UsageError(f"Lines are numbered from 1, so there is no line 0 in {path}.")
    return path, line


class _FileTracer:
    """Reads the conversations that used one file, in any checkout."""

    def __init__(self, archive: Archive, filters: Filters, uses: Sequence[FileUse]) -> None:
        self._archive = archive
        self._filters = filters
        self._paths = {use.path for use in uses}
        self._name = basename(uses[0].path)
        conversations = archive.by_row(use.row for use in uses).values()
        changed = {use.row for use in uses if use.changed}
        self.writers = [each for each in conversations if each.row in changed]
        # The caller has probably just read the file itself, which is no news to it.
        self.readers = [
            each for each in conversations if each.row not in changed and each.external_id != archive.viewer.session
        ]

    def file_histories(self, limit: int) -> list[FileHistory]:
        histories: dict[object, FileHistory] = {}  # By message, because a fork repeats its parent's edits.
        for conversation in (*self.writers, *self.readers):
            if len(histories) == limit:
                break
            file_edits = self._edits(conversation)
            if message := file_edits[-1].message if file_edits else next(self._reads(conversation), None):
                history = self._history(conversation, message, file_edits)
                histories.setdefault(message_identity(conversation, message), history)
            elif conversation in self.readers:
                self.readers.remove(conversation)  # Its only use of the file was an edit or a read that failed.
        return list(histories.values())

    def line_histories(self, lines: Sequence[str], index: int) -> list[FileHistory]:
        """A history for each edit that introduced the line at `index`, latest first."""
        writers = self.writers[:_MAX_CONVERSATIONS_FOR_A_LINE]
        all_edits = [(conversation, edit) for conversation in writers for edit in self._edits(conversation)]
        all_edits.sort(key=lambda pair: pair[1].message.time or pair[0].ended or 0)
        origins: dict[object, tuple[ConversationInfo, FileEdit]] = {}
        is_present = False
        for conversation, edit in all_edits:
            if _wrote_line(edit, lines, index):
                # Rewriting a whole file repeats the lines that were already in it, but doesn't introduce them.
                if edit.old or not is_present:
                    identity = message_identity(conversation, edit.message)
                    origins.pop(identity, None)
                    origins[identity] = conversation, edit
                is_present = True
            elif lines[index] in edit.removed:
                is_present = False
        return [self._history(conversation, edit.message, [edit]) for conversation, edit in reversed(origins.values())]

    def _history(
        self, conversation: ConversationInfo, message: NumberedMessage, changes: list[FileEdit]
    ) -> FileHistory:
        requests = requests_before(self._archive, conversation, [edit.message for edit in changes] or [message])
        subject = [self._name, *(line for edit in changes for line in edit.added[:20])]
        conclusion = conclusion_after(self._archive, conversation, message, subject) if changes else None
        return FileHistory(conversation, message, changes, requests, conclusion)

    def _edits(self, conversation: ConversationInfo) -> list[FileEdit]:
        calls = self._calls_naming_file(conversation, writing=True)
        return [edit for edit in edits(calls, conversation.folder.path) if edit.path in self._paths]

    def _reads(self, conversation: ConversationInfo) -> Iterator[NumberedMessage]:
        calls = self._calls_naming_file(conversation, writing=False)
        return (call for call in calls if self._paths.intersection(read_paths(call, conversation.folder.path)))

    def _calls_naming_file(self, conversation: ConversationInfo, writing: bool) -> Iterator[NumberedMessage]:
        """A quick selection by file name, which saves masking all the other calls."""

        def may_use_file(message: Message) -> bool:
            tool = message.tool
            if message.kind != "tool_call" or tool is None or not self._filters.covers(message.time):
                return False
            return any(self._name.lower() in path.lower() for path in (tool.writes if writing else tool.reads))

        return self._archive.messages(conversation, wanted=may_use_file)


def _wrote_line(edit: FileEdit, lines: Sequence[str], index: int) -> bool:
    """Whether the edit wrote this very line of the file, and not just one with the same text."""
    text = lines[index]
    if text not in edit.added:
        return bool(text) and _wrote_fragment(edit, text)
    if lines.count(text) == 1 and (len(text) >= _MIN_DISTINCTIVE_CHARS or len(edit.new) == 1):
        return True
    # Otherwise the lines around it in the edit must be the nearest non-blank lines around it in the file.
    neighbors = {-1: next(filter(None, reversed(lines[:index])), None), 1: next(filter(None, lines[index + 1 :]), None)}
    for at in (at for at, line in enumerate(edit.new) if line == text):
        agreements = [edit.new[at + step] == line for step, line in neighbors.items() if 0 <= at + step < len(edit.new)]
        if agreements and all(agreements):
            return True
    return False


def _wrote_fragment(edit: FileEdit, text: str) -> bool:
    """Whether the edit replaced a few words inside the line, such as `timeout=30` with `timeout=60`."""
    if len(edit.old) != 1 or len(edit.new) != 1 or "*** Begin Patch" in edit.message.text:
        return False
    fragment = edit.new[0]
    if len(fragment) < max(_MIN_FRAGMENT_CHARS, len(text) // 5) or fragment in edit.old[0]:
        return False
    return re.search(rf"(?<!\w){re.escape(fragment)}(?!\w)", text) is not None
