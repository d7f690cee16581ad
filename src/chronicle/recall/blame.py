"""Finding the conversations that changed or read a file, or that wrote one of its lines."""

import os
import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive.filters import Filters
from chronicle.archive.reading import Archive
from chronicle.archive.select import across_projects
from chronicle.errors import UsageError
from chronicle.paths import absolute, canonical, is_absolute
from chronicle.recall.changes import ChangeBlame, blame_change, blame_revision
from chronicle.recall.file_history import FileHistory, FileTracer, history_of
from chronicle.recall.files import (
    find_names,
    find_on_disk,
    find_uses,
    is_outside_every_project,
    project_path,
    read_current_lines,
)
from chronicle.recall.lines import trace_line
from chronicle.recall.repository import Revision, is_readable

_MAX_PATH_CHARS = 4096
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
    former_paths: list[str] = []  # Those under which a conversation used the file.
    revision: Revision | None = None  # The commit that last changed the line.
    lacks_git: bool = False  # Git could not be asked for an untouched file's earlier names.


def blame_target(archive: Archive, target: str, filters: Filters, limit: int) -> Blame | ChangeBlame:
    """`target` is `PATH`, `PATH:LINE`, a commit or a pull request. For a file that is named like a commit, use `./`."""
    target = target.strip().strip("`'\"")
    if not target or len(target) > _MAX_PATH_CHARS or re.search(r"[\n\0]", target):
        raise UsageError("Give one file, line, commit or pull request, such as src/cart.py:42, 1a2b3c4 or '#12'.")
    change = blame_change(archive, target, across_projects(filters), limit)
    if change and (change.histories or change.revision or not find_uses(archive, target, filters)):
        blame: Blame | ChangeBlame = change
    else:
        blame = _blame_file(archive, *_path_and_line(target), filters, limit)
        if blame.finding == "untouched" and not find_on_disk(archive, target, []):
            blame = blame_revision(archive, target, across_projects(filters), limit) or blame
    if blame.revision:
        blame.revision = replace(blame.revision, subject=archive.mask(blame.revision.subject))
    return blame


def _blame_file(archive: Archive, path: str, line: int | None, filters: Filters, limit: int) -> Blame:
    uses = find_uses(archive, path, filters)
    blame = Blame(path=archive.mask(path), finding="file", line=line)
    # Of a file's copies in several checkouts, the one with the shortest path is listed.
    copies = sorted({use.path for use in uses}, key=lambda copy: (len(copy), copy), reverse=True)
    if copies and not is_absolute(path) and not archive.checkouts.are_one_file(copies):
        files = {archive.checkouts.identity(copy): copy for copy in copies}
        return replace(blame, finding="ambiguous", candidates=sorted(files.values()))
    if not uses and is_outside_every_project(archive, path):
        return replace(blame, finding="outside")
    file = find_on_disk(archive, path, uses)
    lines = read_current_lines(archive, file) if line else None
    if line and lines is not None and line > len(lines):
        return replace(blame, finding="past_the_end", line_count=len(lines))
    known_path = copies[-1] if copies else absolute(os.path.expanduser(path), archive.viewer.folder)
    full_path = canonical(str(file)) if file else known_path
    names = find_names(archive, full_path, uses, filters, on_disk=file is not None)
    tracer = FileTracer(archive, filters, names)
    if line and lines and file:
        blame.line_text = lines[line - 1]
        blame.revision, found = trace_line(archive, tracer, file, lines, line, across_projects(filters))
        blame.histories = [history_of(archive, each, edit.message, [edit]) for each, edit in found[:limit]]
        blame.finding = "line" if blame.histories else "line_unmatched"
    elif line:
        blame.finding = "unreadable"
    if not names and not blame.histories:
        lacks_git = bool(file and archive.here.main) and not is_readable(archive.here.root)
        return replace(blame, finding="untouched", lacks_git=lacks_git)
    blame.changed_by, blame.read_by = len(tracer.writers), len(tracer.readers)
    if not blame.histories:
        blame.histories, blame.read_by = tracer.file_histories(limit)
    blame.former_paths = [
        archive.mask(name.path) for name in names if name.path != project_path(archive, full_path).path
    ]
    return blame


def _path_and_line(target: str) -> tuple[str, int | None]:
    if not (match := _PATH_AND_LINE.fullmatch(target)):
        return target, None
    path, line = match[1], int(match[2])
    if line == 0:
        raise UsageError(f"Lines are numbered from 1, so there is no line 0 in {path}.")
    return path, line
