"""Finding the edits that wrote one line of a file."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from chronicle.activity.edits import FileEdit, line_key
from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.git import GitUnavailableError
from chronicle.model import ConversationInfo, Folder, message_identity
from chronicle.paths import canonical
from chronicle.recall.authorship import Authorship
from chronicle.recall.file_history import FileTracer
from chronicle.recall.files import project_path
from chronicle.recall.repository import LineOrigin, Revision, line_origin

_MIN_DISTINCTIVE_CHARS = 14  # A shorter line, such as `else:`, can be identified only by its neighbors.
_MIN_FRAGMENT_CHARS = 6

_Edits = list[tuple[ConversationInfo, FileEdit]]


def trace_line(
    archive: Archive, tracer: FileTracer, file: Path, lines: Sequence[str], number: int, filters: Filters
) -> tuple[Revision | None, _Edits]:
    """The line's commit if it has one, and the edits that introduced the line, likeliest first."""
    full_path = canonical(str(file))
    located = project_path(archive, full_path)
    checkout = Folder(full_path.removesuffix(located.path), project=located.project)
    current = _FileLine(lines, number - 1)
    if not (origin := line_origin(str(file.parent), file.name, number)):
        return None, _introducing(tracer.edits_until(math.inf), [current])

    def edits_behind(origin: LineOrigin) -> _Edits:
        # The line's neighbors may have changed since.
        versions = [current, _FileLine(archive.mask("\n".join(origin.lines)).split("\n"), origin.position)]
        found = _introducing(tracer.edits_until(origin.revision.deadline), versions)
        if len(found) == 1:
            return found
        # The same text may have been written on several branches, or in another file. The commit tells which counts.
        try:
            contributions = Authorship(archive, checkout, origin.revision, filters).contributions()
        except GitUnavailableError:
            return found
        rows = {each.conversation.row for each in contributions}
        committed = [(each.conversation, edit) for each in contributions for edit in each.edits]
        # Later edits often change a line's neighbors. Within its own commit and file, its text is evidence enough.
        by_text = [pair for pair in committed if tracer.is_file(pair[1].path) and current.has_text_from(pair[1])]
        found = found or _introducing(committed, versions) or by_text[:1]
        return sorted(found, key=lambda pair: pair[0].row not in rows)

    if found := edits_behind(origin):
        return origin.revision, found
    # That commit may only have moved or reformatted the line.
    first = line_origin(str(file.parent), file.name, number, follow_moves=True)
    found = edits_behind(first) if first and first.revision != origin.revision else []
    return first.revision if first and found else origin.revision, found


def _introducing(edits: Iterable[tuple[ConversationInfo, FileEdit]], versions: Sequence["_FileLine"]) -> _Edits:
    """Of edits in order of time, those that introduced the line, latest first."""
    found: dict[object, tuple[ConversationInfo, FileEdit]] = {}
    is_present = False
    for conversation, edit in edits:
        if any(line.was_written_by(edit) for line in versions):
            # Rewriting a whole file repeats the lines that were already in it, but doesn't introduce them.
            if edit.old or not is_present:
                identity = message_identity(conversation, edit.message)
                found.pop(identity, None)
                found[identity] = conversation, edit
            is_present = True
        elif versions[0].text in edit.removed:
            is_present = False
    return list(reversed(found.values()))


class _FileLine:
    """A line in one version of its file, which edits are compared with."""

    def __init__(self, lines: Sequence[str], index: int) -> None:
        keys = list(map(line_key, lines))
        index = min(index, len(lines) - 1)
        self.text, self._key = lines[index].strip(), keys[index]
        self._is_unique = keys.count(self._key) == 1
        self._neighbors = {
            -1: next(filter(None, reversed(keys[:index])), None),
            1: next(filter(None, keys[index + 1 :]), None),
        }

    def was_written_by(self, edit: FileEdit) -> bool:
        """Whether the edit wrote this very line of the file, and not just one with the same text."""
        old, new = (list(filter(None, map(line_key, side))) for side in (edit.old, edit.new))
        if new.count(self._key) <= old.count(self._key):
            return bool(self._key) and self._has_fragment_of(edit)
        if self._is_unique and (len(self._key) >= _MIN_DISTINCTIVE_CHARS or len(new) == 1):
            return True
        return self._is_among(new) and (self._key not in old or not self._is_among(old))

    def has_text_from(self, edit: FileEdit) -> bool:
        return len(self._key) >= _MIN_DISTINCTIVE_CHARS and self._key in map(line_key, edit.added)

    def _is_among(self, keys: Sequence[str]) -> bool:
        """Whether the keys have the line, between its nearest non-blank neighbors in the file."""
        for at in (at for at, key in enumerate(keys) if key == self._key):
            agreements = [keys[at + step] == key for step, key in self._neighbors.items() if 0 <= at + step < len(keys)]
            if agreements and all(agreements):
                return True
        return False

    def _has_fragment_of(self, edit: FileEdit) -> bool:
        """Whether the edit replaced a few words inside the line, such as `timeout=30` with `timeout=60`."""
        if len(edit.old) != 1 or len(edit.new) != 1 or "*** Begin Patch" in edit.message.text:
            return False
        fragment = edit.new[0]
        if len(fragment) < max(_MIN_FRAGMENT_CHARS, len(self.text) // 5) or fragment in edit.old[0]:
            return False
        return re.search(rf"(?<!\w){re.escape(fragment)}(?!\w)", self.text) is not None
