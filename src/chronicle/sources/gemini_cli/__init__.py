"""Gemini CLI: one file per session in each project's `chats` folder, and one per subagent in a folder beside it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import find_stores, latest_copies, list_entries, list_paths
from chronicle.sources.kit.source import ParseResults as ParseResults
from chronicle.sources.kit.source import Source, SourceItem, file_item, folder_from_env

_ROUTES = (".gemini/tmp", ".cache/.gemini/tmp")  # The second is used inside the macOS sandbox.
_IGNORED_NAME_PARTS = (".tmp-", ".unreadable-")


def _folders() -> list[Path]:
    home = folder_from_env("GEMINI_CLI_HOME", Path.home())
    return [home / route for route in _ROUTES]


def chat_folders(store: str) -> list[str]:
    """Return each project's `chats` folder. `store` may also be a single project's folder, or its `chats`."""
    if os.path.basename(store) == "chats":
        return [store]
    return [os.path.join(project, "chats") for project in (store, *(entry.path for entry in list_entries(store)))]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    chats = [folder for store in find_stores(folders, *_ROUTES) for folder in chat_folders(store)]
    entries = [entry for folder in chats for entry in list_entries(folder)]
    entries = [entry for entry in entries if not any(part in entry.name for part in _IGNORED_NAME_PARTS)]
    yield from latest_copies(entry.path for entry in entries if entry.name.endswith((".json", ".jsonl")))
    for parent in filter(os.DirEntry.is_dir, entries):
        yield from map(file_item, list_paths(parent.path, ".json", ".jsonl"))


SOURCE = Source(
    name="gemini-cli",
    label="Gemini CLI",
    version=3,
    folders=_folders,
    find=_find,
    parser="chronicle.sources.gemini_cli.parser",
    resume=("gemini", "--resume", "{id}"),
    start=("gemini", "--prompt-interactive"),
)
