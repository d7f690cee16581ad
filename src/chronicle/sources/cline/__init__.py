"""Cline: the sessions of version 4 and the CLI, and the task folders of earlier versions."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.sources.kit.discovery import entries, files_in, stores
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, file_item, folder_from_env
from chronicle.sources.task_folders import TaskFolders

MESSAGES = ".messages.json"
SESSION = "session"  # The `part` of a unit that is not a task folder.

TASKS = TaskFolders("cline", "saoudrizwan.claude-dev", routes=(".cline/data/tasks",))


def _folders() -> list[Path]:
    data = folder_from_env("CLINE_DATA_DIR", folder_from_env("CLINE_DIR", Path.home() / ".cline") / "data")
    sessions = folder_from_env("CLINE_SESSION_DATA_DIR", data / "sessions")
    return list(dict.fromkeys([sessions, data / "tasks", *TASKS.folders()]))


def _find(folders: Sequence[Path]) -> Iterator[SourceItem]:
    tasks = list(TASKS.find([folder for folder in folders if folder.name != "sessions"]))
    by_id = {os.path.basename(os.path.dirname(task.path)): task for task in tasks}
    converted = set()
    for store in stores([folder for folder in folders if folder.name != "tasks"], ".cline/data/sessions"):
        for session in entries(store):
            for path in files_in(session.path, MESSAGES):
                task = by_id.get(os.path.basename(path).removesuffix(MESSAGES))
                converted.add(task)
                yield session_unit(path, task)
    yield from (task for task in tasks if task not in converted)


def session_unit(path: str, task: SourceItem | None = None) -> SourceItem:
    """`task` is the folder that the session was converted from, which still has the start of the conversation."""
    folder = os.path.dirname(path)
    stem = path.removesuffix(MESSAGES) if path.endswith(MESSAGES) else os.path.join(folder, os.path.basename(folder))
    return file_item(path, [f"{stem}.json", *((task.path, *task.related) if task else ())], part=SESSION)


def _read(unit: SourceItem) -> ParseResults:
    from chronicle.sources.cline.sessions import read

    return read(unit) if unit.part == SESSION else TASKS.read(unit)


def _claim(path: Path) -> list[SourceItem] | None:
    from chronicle.sources.cline.sessions import claim

    units = claim(path)
    return TASKS.claim(path) if units is None else units


SOURCE = Source(
    name="cline",
    label="Cline",
    version=1,
    folders=_folders,
    find=_find,
    read=_read,
    claim=_claim,
    resume=("cline", "--id", "{id}"),
)
