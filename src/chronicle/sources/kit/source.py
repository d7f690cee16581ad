"""What a source is."""

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from chronicle.model import Conversation, Problem

ParseResults = Iterable[Conversation | Problem]


class SourceItem(Struct, frozen=True):
    """The least that a source can read alone: usually one conversation. It may be sent to another process."""

    path: str
    stamp: str  # Differs whenever a reading would.
    modified: float  # The newest are read first.
    size: int  # Roughly, in bytes: for progress and for sharing out work.
    part: str = ""  # Which conversation, where one file holds many.
    related: tuple[str, ...] = ()  # Other files that the reading takes in.
    hints: tuple[str, ...] = ()  # What else finding learnt and reading needs, such as a title kept elsewhere.


class Source(Struct, frozen=True, kw_only=True):
    name: str
    label: str
    version: int  # Raise it when readings change: files that still exist are then read again.

    folders: Callable[[], list[Path]]
    """Where the app keeps its history on this machine, whether or not that exists."""

    find: Callable[[Sequence[Path]], Iterable[SourceItem | Problem]]
    """The units under those folders that exist. Every sync runs this, so it must be cheap."""

    read: Callable[[SourceItem], ParseResults]

    claim: Callable[[Path], list[SourceItem] | None]
    """For `import`: a file's units, judged by its content. None if it is not this app's; [] if it is only a helper."""

    resume: tuple[str, ...] = ()  # The app's command, or a link, with {id} for the external id.
    in_base: bool = False  # Chronicle's own files: `find` is given the base folder.
    in_projects: bool = False  # Also look in every project folder that the archive knows.


def file_item(
    path: Path | str, related: Iterable[Path | str] = (), *, part: str = "", hints: tuple[str, ...] = ()
) -> SourceItem:
    """A unit that changes when any of its files or hints does. A file that is missing counts as empty."""
    name, others = os.fspath(path), tuple(map(str, related))
    stamp, modified, size = _state(name)
    for other in map(_state, others):
        stamp, modified, size = f"{stamp} {other[0]}", max(modified, other[1]), size + other[2]
    if hints:  # A stamp outlives a pruned conversation, so it must not spell out a title.
        stamp = f"{zlib.crc32(repr(hints).encode()):x} {stamp}"
    return SourceItem(name, stamp, modified, size, part, others, hints)


def _state(path: str) -> tuple[str, float, int]:
    try:
        status = os.stat(path)
    except OSError:
        return "", 0.0, 0
    # The inode shows a rewrite that kept the size and time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}", status.st_mtime, status.st_size


def folder_from_env(variable: str, otherwise: Path) -> Path:
    """The folder that an environment variable names, if it is set."""
    value = os.environ.get(variable)
    return Path(value).expanduser() if value else otherwise
