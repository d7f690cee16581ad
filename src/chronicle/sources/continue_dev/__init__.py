"""Continue: its editor extensions and the `cn` CLI share one store."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import files_in, stores
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item, folder_from_env

INDEX_FILE = "sessions.json"


def _folders() -> list[Path]:
    return [folder_from_env("CONTINUE_GLOBAL_DIR", Path.home() / ".continue") / "sessions"]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    for store in stores(folders, ".continue/sessions"):
        yield from (file_item(path) for path in files_in(store, ".json") if os.path.basename(path) != INDEX_FILE)


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.continue_dev.reader import read

    return read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.continue_dev.reader import claim

    return claim(path)


SOURCE = Source(
    name="continue",
    label="Continue",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("cn", "--fork", "{id}"),
)
