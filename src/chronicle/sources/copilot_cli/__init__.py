"""GitHub Copilot CLI: a log of events for each session, and a YAML file with its title."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import find_stores, list_entries
from chronicle.sources.kit.source import ParseResults as ParseResults
from chronicle.sources.kit.source import Source, SourceItem, file_item, folder_from_env

EVENTS_FILE = "events.jsonl"
WORKSPACE_FILE = "workspace.yaml"


def _folders() -> list[Path]:
    return [folder_from_env("COPILOT_HOME", Path.home() / ".copilot") / "session-state"]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    for store in find_stores(folders, ".copilot/session-state"):
        for entry in list_entries(store):
            if entry.name.endswith(".jsonl"):
                yield file_item(entry.path)
            elif os.path.exists(events := os.path.join(entry.path, EVENTS_FILE)):
                yield file_item(events, [os.path.join(entry.path, WORKSPACE_FILE)])


SOURCE = Source(
    name="copilot-cli",
    label="Copilot CLI",
    version=3,
    folders=_folders,
    find=_find,
    parser="chronicle.sources.copilot_cli.parser",
    resume=("copilot", "--resume={id}"),
    start=("copilot", "--interactive"),
)
