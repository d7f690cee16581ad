"""GitHub Copilot CLI."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import entries, stores
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item, folder_from_env

_EVENTS_FILE = "events.jsonl"
WORKSPACE_FILE = "workspace.yaml"


def _folders() -> list[Path]:
    return [folder_from_env("COPILOT_HOME", Path.home() / ".copilot") / "session-state"]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    for store in stores(folders, ".copilot/session-state"):
        for entry in entries(store):
            if entry.name.endswith(".jsonl"):
                yield file_item(entry.path)
            elif os.path.exists(events := os.path.join(entry.path, _EVENTS_FILE)):
                yield file_item(events, [os.path.join(entry.path, WORKSPACE_FILE)])


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.copilot_cli.reader import read

    return read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.copilot_cli.reader import claim

    return claim(path)


SOURCE = Source(
    name="copilot-cli",
    label="Copilot CLI",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("copilot", "--resume={id}"),
)
