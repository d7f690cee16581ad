"""Gemini CLI."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import entries, files_in, live_copies, stores
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item, folder_from_env

_SET_ASIDE = (".tmp-", ".unreadable-")


def _folders() -> list[Path]:
    return [folder_from_env("GEMINI_CLI_HOME", Path.home()) / ".gemini/tmp"]


def chat_folders(store: str) -> list[str]:
    """Each project's `chats` folder. `store` may also be one project, or its chats."""
    if os.path.basename(store) == "chats":
        return [store]
    return [os.path.join(project, "chats") for project in (store, *(entry.path for entry in entries(store)))]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    chats = [folder for store in stores(folders, ".gemini/tmp") for folder in chat_folders(store)]
    found = [entry for folder in chats for entry in entries(folder)]
    found = [entry for entry in found if not any(mark in entry.name for mark in _SET_ASIDE)]
    yield from live_copies(entry.path for entry in found if entry.name.endswith((".json", ".jsonl")))
    for parent in filter(os.DirEntry.is_dir, found):
        yield from map(file_item, files_in(parent.path, ".json", ".jsonl"))


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.gemini_cli.reader import read

    return read("gemini-cli", unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.gemini_cli.reader import claim

    return claim("gemini-cli", path)


SOURCE = Source(
    name="gemini-cli",
    label="Gemini CLI",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("gemini", "--resume", "{id}"),
)
