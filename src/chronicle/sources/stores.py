"""Looking through an app's folders. Every sync runs this, so it works on plain strings and imports nothing heavy."""

import os
from collections.abc import Iterable
from pathlib import Path

from chronicle.sources.base import Unit, file_unit


def stores(folders: Iterable[Path], *routes: str) -> list[str]:
    """The stores that these folders stand for.

    A route leads from a home folder to a store, such as `.gemini/tmp`. A configured folder may be any stop on the
    way, from a mounted home to the store itself, or a copy of the store under another name.
    """
    names = {route.rpartition("/")[2] for route in routes}
    found: list[str] = []
    for folder in filter(os.path.isdir, folders):
        below = [] if folder.name in names else [os.path.join(folder, *rest) for rest in _remainders(routes)]
        found += list(filter(os.path.isdir, below)) or [os.fspath(folder)]
    return list(dict.fromkeys(found))


def _remainders(routes: Iterable[str]) -> list[tuple[str, ...]]:
    paths = [tuple(route.split("/")) for route in routes]
    return sorted({steps[start:] for steps in paths for start in range(len(steps))})


def entries(folder: str) -> list[os.DirEntry[str]]:
    """What a folder holds, by name. Nothing, if it is gone or is not a folder."""
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return []


def files_in(folder: str, *endings: str) -> list[str]:
    return [entry.path for entry in entries(folder) if entry.name.endswith(endings)]


def live_copies(paths: Iterable[str]) -> list[Unit]:
    """Of the files named alike, the one that its app carries on in: `x.jsonl` rather than `x.json`, then the newest."""
    units = [unit for unit in map(file_unit, paths) if unit.size]
    units.sort(key=lambda unit: (unit.path.endswith(".jsonl"), unit.modified))
    return list({os.path.splitext(os.path.basename(unit.path))[0]: unit for unit in units}.values())
