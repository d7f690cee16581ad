"""Codex's folder: which rollouts make up each thread, and what the threads are called."""

import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.sources.kit.sqlite import columns, read_database

Threads = dict[str, dict[str, str]]  # Thread id, then rollout id, to path.

_STORES = ("sessions", "archived_sessions")
_SUFFIXES = (".jsonl", ".jsonl.zst")
_DATE_FOLDERS = 3
_IDS_START = len("rollout-2026-03-20T10-00-00-")


def root_of(path: Path) -> Path | None:
    """The Codex folder that a rollout lies in, if it still does."""
    return next((folder.parent for folder in path.parents[:4] if folder.name in _STORES), None)


def rollouts_under(root: Path, problems: list[Problem]) -> Threads:
    folders = [str(root)] if root.name in _STORES else [str(root / store) for store in _STORES]
    deepest = folders[0].count(os.sep) + _DATE_FOLDERS
    files = []
    while folders:
        folder = folders.pop()
        try:
            for entry in os.scandir(folder):
                if entry.name.endswith(_SUFFIXES):
                    files.append(entry)
                elif entry.is_dir() and entry.path.count(os.sep) <= deepest:
                    folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            problems.append(Problem(folder, f"can't list the folder ({error.strerror})"))
    return _by_thread(files)


def rollouts_beside(path: Path) -> Threads:
    """The rollouts that this one may refer to."""
    if root := root_of(path):
        return rollouts_under(root, [])
    return _by_thread(entry for entry in os.scandir(path.parent) if entry.name.endswith(_SUFFIXES))


def thread_in_name(name: str) -> str:
    return _ids_in(name)[0]


def rollout_in_name(name: str) -> str:
    return _ids_in(name)[1]


def _ids_in(name: str) -> tuple[str, str]:
    thread, _, rollout = name.partition(".jsonl")[0][_IDS_START:].partition("_")
    return (thread, rollout or thread) if thread and name.startswith("rollout-") else (name, name)


def _by_thread(files: Iterable[os.DirEntry[str]]) -> Threads:
    threads: Threads = {}
    for entry in files:
        thread, rollout = _ids_in(entry.name)
        rollouts = threads.setdefault(thread, {})
        twin = rollouts.get(rollout)
        rollouts[rollout] = max(twin, entry.path, key=_freshness) if twin else entry.path
    return threads


def _freshness(path: str) -> tuple[bool, int, str]:
    """Compressing and archiving both leave two copies for a while."""
    try:
        return not path.endswith(".zst"), os.path.getsize(path), path
    except OSError:
        return False, -1, path


def titles_in(root: Path) -> dict[str, str]:
    """Renaming a thread does not touch its rollouts."""
    return _titles_in_state(root) | _titles_in_index(root / "session_index.jsonl")


def _titles_in_index(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from chronicle.sources.kit import jsonl

    titles = {}
    with suppress(OSError):
        for entry in jsonl.records(path, jsonl.OBJECTS):
            if isinstance(entry, dict) and isinstance(name := entry.get("thread_name"), str):
                titles[str(entry.get("id"))] = name
    return titles


def _titles_in_state(root: Path) -> dict[str, str]:
    newest = max(root.glob("state_*.sqlite"), key=lambda path: (len(path.name), path.name), default=None)
    if newest is None:
        return {}
    try:
        return read_database(newest, _given_titles)
    except UnreadableError:
        return {}


def _given_titles(state: sqlite3.Connection) -> dict[str, str]:
    """The columns vary with the version, and `title` is often just the first prompt."""
    present = columns(state, "threads")
    name = "nullif(name, '')" if "name" in present else "NULL"
    title = "nullif(title, first_user_message)" if "first_user_message" in present else "NULL"
    query = f"SELECT id, CAST(coalesce({name}, {title}) AS TEXT) AS given FROM threads WHERE given > ''"
    return dict(state.execute(query))
