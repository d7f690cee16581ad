"""Antigravity: a database of protobuf steps for each conversation, and a plain mirror of it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources.kit.discovery import entries, stores
from chronicle.sources.kit.discovery import files_in as files_in
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, folder_from_env


def _folders() -> list[Path]:
    homes = dict.fromkeys([Path.home() / ".gemini", folder_from_env("GEMINI_HOME", Path.home() / ".gemini")])
    return list(
        dict.fromkeys(Path(home, root) for home in homes for root in ("antigravity-cli", *_roots_in(str(home))))
    )


def _roots_in(folder: str) -> list[str]:
    """The CLI, the desktop app and the editor integrations each have one."""
    return [entry.path for entry in entries(folder) if entry.name.startswith("antigravity")]


def _find(folders: Sequence[Path]) -> Iterator[SourceItem | Problem]:
    inside = [root for home in stores(folders, ".gemini") for root in _roots_in(home) or [home]]
    for root in dict.fromkeys(
        each.parent if each.name in ("conversations", "brain") else each for each in map(Path, inside)
    ):
        from chronicle.sources.antigravity import layout

        yield from layout.find(os.fspath(root))


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.antigravity import reader

    return reader.read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.antigravity import reader

    return reader.claim(path)


SOURCE = Source(
    name="antigravity",
    label="Antigravity",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("agy", "--conversation", "{id}"),
)
