"""Continue: its editor extensions and the `cn` CLI share one store. Until August 2025 the CLI had its own."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import find_stores, list_paths
from chronicle.sources.kit.source import ParseResults as ParseResults
from chronicle.sources.kit.source import Source, SourceItem, file_item, folder_from_env

INDEX_FILE = "sessions.json"

_EARLY_CLI_ROUTES = (".continue/cli-sessions", ".continue-cli/sessions")


def _folders() -> list[Path]:
    shared = folder_from_env("CONTINUE_GLOBAL_DIR", Path.home() / ".continue") / "sessions"
    return [shared, *(Path.home() / route for route in _EARLY_CLI_ROUTES)]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    for store in find_stores(folders, ".continue/sessions", *_EARLY_CLI_ROUTES):
        yield from (file_item(path) for path in list_paths(store, ".json") if os.path.basename(path) != INDEX_FILE)


SOURCE = Source(
    name="continue",
    label="Continue",
    version=2,
    folders=_folders,
    find=_find,
    parser="chronicle.sources.continue_dev.parser",
    resume=("cn", "--fork", "{id}"),
)
