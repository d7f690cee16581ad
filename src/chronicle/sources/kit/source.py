"""The interface between an app's history and the rest of Chronicle."""

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from msgspec import Struct

from chronicle.model import Conversation, Problem

if TYPE_CHECKING:
    from chronicle.sources.kit.segments import Segment
    from chronicle.sources.kit.written import TranscriptDraft

ParseResults = Iterable[Conversation | Problem]


class SourceItem(Struct, frozen=True):
    """The smallest part of a history that can be parsed alone: usually one conversation. It can be pickled."""

    path: str
    etag: str  # Changes whenever the result of parsing would.
    modified: float  # The newest items are parsed first.
    size: int  # Approximate bytes, for showing progress and for dividing the work between processes.
    part: str = ""  # Which conversation, where one file has many.
    related: tuple[str, ...] = ()  # Other files that the parser reads.
    hints: tuple[str, ...] = ()  # Whatever else discovery passes to the parser, such as a title that is kept elsewhere.


class ParserModule(Protocol):
    """The functions that an app's `parser.py` defines. `Source` documents them, and the optional `upgrade`."""

    def parse(self, item: SourceItem) -> ParseResults: ...

    def detect(self, path: Path) -> list[SourceItem] | None: ...

    def parse_segment(self, item: SourceItem, segment: "Segment") -> ParseResults: ...


class WriterModule(Protocol):
    """The functions that an app's `writer.py` defines."""

    def path_of(self, draft: "TranscriptDraft") -> Path:
        """Return where the app on this machine looks for the transcript."""

    def records_of(self, draft: "TranscriptDraft") -> Iterable[dict[str, Any]]:
        """Return its lines. The app's parser must pass the end mark to `written.end_mark`."""


class Source(Struct, frozen=True, kw_only=True):
    """One app's history: where it is, and how to find and parse its conversations."""

    name: str
    label: str
    version: int  # Raise it when the parser's results change. Files that still exist are then parsed again.

    folders: Callable[[], list[Path]]
    """Return the folders where the app keeps its history on this machine, whether or not they exist."""

    find: Callable[[Sequence[Path]], Iterable[SourceItem | Problem]]
    """List the items under these folders. Every sync calls this, so it must be cheap."""

    parser: str  # The full name of a `ParserModule`, which is imported on first use.
    resume: tuple[str, ...] = ()  # The command or link that reopens a conversation, with {id} for its external id.
    writer: str = ""  # The full name of a `WriterModule`, if a transcript can be written for the app to resume.
    start: tuple[str, ...] = ()  # The command that starts an interactive conversation, with a prompt after it.
    in_base: bool = False  # The files are Chronicle's own, so `find` is given the base folder.
    in_projects: bool = False  # `find` is also given every project folder that the archive knows.
    has_segments: bool = False  # Its parser defines `parse_segment`.

    def parse(self, item: SourceItem) -> ParseResults:
        """Return the item's conversations, and a problem for each part of it that can't be read."""
        return self._load_parser().parse(item)

    def parse_segment(self, item: SourceItem, segment: "Segment") -> ParseResults:
        """Like `parse`, but the conversation has only one segment's messages, and its details as of that segment.

        The item's related files are those that no earlier segment took. It may raise `IndivisibleError`.
        """
        return self._load_parser().parse_segment(item, segment)

    def detect(self, path: Path) -> list[SourceItem] | None:
        """Recognise an imported file by its content, and return its items.

        The result is None if the file is not this app's, and empty if it is this app's but has no conversation of its
        own, such as an index.
        """
        return self._load_parser().detect(path)

    def upgrade(self, conversation: Conversation) -> None:
        """Correct, in place, a conversation that an earlier parser read, as far as its messages allow.

        The app may have deleted the file since. It must be harmless on a conversation that is already up to date.
        """
        if upgrade := getattr(self._load_parser(), "upgrade", None):
            upgrade(conversation)

    def load_writer(self) -> WriterModule:
        return cast(WriterModule, import_module(self.writer))

    def _load_parser(self) -> ParserModule:
        return cast(ParserModule, import_module(self.parser))


def file_item(
    path: Path | str, related: Iterable[Path | str] = (), *, part: str = "", hints: tuple[str, ...] = ()
) -> SourceItem:
    """Make an item whose etag changes when any of its files or hints does. A missing file counts as empty."""
    main_path, related_paths = os.fspath(path), tuple(map(str, related))
    etag, modified, size = _stat(main_path)
    for other_etag, other_modified, other_size in map(_stat, related_paths):
        etag, modified, size = f"{etag} {other_etag}", max(modified, other_modified), size + other_size
    if hints:  # The etag stays in the archive after its conversation is pruned, so it must not reveal a title.
        etag = f"{zlib.crc32(repr(hints).encode()):x} {etag}"
    return SourceItem(main_path, etag, modified, size, part, related_paths, hints)


def folder_from_env(variable: str, default: Path) -> Path:
    """Return the folder that an environment variable names, or the default if it is unset or empty."""
    value = os.environ.get(variable)
    return Path(value).expanduser() if value else default


def _stat(path: str) -> tuple[str, float, int]:
    """Return a file's etag, modification time and size."""
    try:
        status = os.stat(path)
    except OSError:
        return "", 0.0, 0
    # The inode reveals a replacement that kept the size and the time.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}", status.st_mtime, status.st_size
