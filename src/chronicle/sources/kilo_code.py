"""Kilo Code: task folders like Roo Code's until March 2026, and a store like OpenCode's since."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources import opencode
from chronicle.sources.kit.source import ParseResults, Source, SourceItem
from chronicle.sources.task_folders import TaskFolders

_TASKS = TaskFolders("kilo-code", "kilocode.kilo-code", setting="kilo-code.customStoragePath")


def _find(folders: Sequence[Path]) -> Iterator[SourceItem | Problem]:
    yield from _TASKS.find(folders)
    yield from opencode.find_sessions(folders, "kilo")


def _read(unit: SourceItem) -> ParseResults:
    return opencode.read_session(unit, "kilo-code") if unit.part else _TASKS.read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    units = opencode.claim_sessions(path, "kilo")
    return _TASKS.claim(path) if units is None else units


SOURCE = Source(
    name="kilo-code",
    label="Kilo Code",
    version=1,
    folders=lambda: [*_TASKS.folders(), opencode.data_folder("kilo")],
    find=_find,
    read=_read,
    claim=_claim,
)
