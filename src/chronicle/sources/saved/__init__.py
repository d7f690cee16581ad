"""Chronicle's own files: saved chats, handoff receipts and split exports, under the base folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources.kit.source import ParseResults, Source, SourceItem
from chronicle.sources.saved import config, layout


def _find(bases: Sequence[Path]) -> Iterator[SourceItem | Problem]:
    for base in bases:
        configured = config.load(base)
        yield from configured.problems
        for folder, label in layout.labelled_folders(base, configured).items():
            try:
                yield from (layout.unit_of(path, label) for path in layout.chat_files(folder))
            except OSError as error:
                yield Problem(str(folder), f"Can't list this folder: {error.strerror}. Check its permissions.")


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.saved import parser

    return parser.read(Path(unit.path), unit.hints[0])


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.saved import parser

    return [layout.unit_of(path, layout.label_of_stray(path))] if parser.is_own_file(path) else None


SOURCE = Source(
    name="saved", label="Saved chats", version=1, folders=list, find=_find, read=_read, claim=_claim, in_base=True
)
