"""Which file someone means, who touched it, and what it says now."""

import os
import re
from pathlib import Path

from msgspec import Struct

from chronicle import limits
from chronicle.archive.filters import Filters, touching
from chronicle.archive.reading import Archive
from chronicle.errors import UsageError
from chronicle.insights.scope import across_projects
from chronicle.insights.work.finding import in_project
from chronicle.text.encoding import decode
from chronicle.text.paths import absolute, canonical, is_absolute, is_under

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


def touches(archive: Archive, path: str, filters: Filters) -> list[Touch]:
    """A relative path is looked for in the viewer's project alone, unless they stand in none or name another."""
    here = archive.here
    own = in_project(archive, here.project)
    if is_absolute(os.path.expanduser(path)):
        return _touches(archive, path, filters, archive.viewer.folder)
    if filters.project or archive.settings.demo or not (here.main or archive.chats(limit=1, also=own)):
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
    where = archive.where(across_projects(filters)) & touching(path, list(archive.folders.values()), here)
    query = f"""SELECT c.row, t.path, t.changed FROM conversations c CROSS JOIN touched t ON t.conversation = c.row
                WHERE {where.sql}"""
    rows = archive.db.execute(query, where.values)
    # A hit on a path with a secret in it would confirm a guess at the secret.
    return [Touch(row, whole, bool(changed)) for row, whole, changed in rows if archive.mask(whole) == whole]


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
