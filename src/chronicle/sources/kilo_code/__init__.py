"""Kilo Code: task folders like Roo Code's until March 2026, and a store like OpenCode's since."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources import opencode
from chronicle.sources.kit.source import Source, SourceItem
from chronicle.sources.task_folders import TaskFolders

_TASKS = TaskFolders("kilocode.kilo-code", storage_setting="kilo-code.customStoragePath")


def _find(folders: Sequence[Path]) -> Iterator[SourceItem | Problem]:
    yield from _TASKS.find(folders)
    yield from opencode.find_sessions(folders, "kilo")


SOURCE = Source(
    name="kilo-code",
    label="Kilo Code",
    version=2,
    folders=lambda: [*_TASKS.folders(), opencode.data_folder("kilo")],
    find=_find,
    parser="chronicle.sources.kilo_code.parser",
)
