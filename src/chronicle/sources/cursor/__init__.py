"""Cursor: the editor's databases, and the transcripts that its agent writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources.cursor import layout
from chronicle.sources.kit.discovery import user_folders
from chronicle.sources.kit.source import ParseResults, Source, SourceItem


def _find(folders: Sequence[Path]) -> Iterator[SourceItem | Problem]:
    """A chat that the editor or the CLI also stores is read there, together with its transcript."""
    transcripts = layout.transcripts(folders)
    for user in layout.editor_folders(folders):
        from chronicle.sources.cursor import editor_index

        for each in editor_index.find(user):
            found = transcripts.pop(each.part, None) if isinstance(each, SourceItem) else None
            yield layout.joined(each, found) if isinstance(each, SourceItem) and found else each
    # Only its own folders: an extra one may have been configured for this source alone.
    in_cli = layout.cli_stores(layout.agent_folders()) if transcripts else {}
    yield from (unit for chat, unit in transcripts.items() if chat not in in_cli)


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.cursor import reader

    return reader.read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.cursor import reader

    return reader.claim(path)


SOURCE = Source(
    name="cursor",
    label="Cursor",
    version=1,
    folders=lambda: [*user_folders("Cursor"), *layout.agent_folders()],
    find=_find,
    read=_read,
    claim=_claim,
)
