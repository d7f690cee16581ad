"""OpenCode: SQLite databases of two generations, and the JSON files that came before them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from chronicle.model import Problem
from chronicle.sources.kit.discovery import entries as entries
from chronicle.sources.kit.discovery import files_in, stores
from chronicle.sources.kit.source import ParseResults, Source, SourceItem, folder_from_env

_FIRST_KILO_VERSION = 7


def data_folder(app: str) -> Path:
    return folder_from_env("XDG_DATA_HOME", Path.home() / ".local/share") / app


def find_sessions(folders: Sequence[Path], app: str) -> Iterator[SourceItem | Problem]:
    """The sessions of OpenCode, or of a fork that calls its folder and database `app`."""
    route = f".local/share/{app}"
    homes = stores(folders, route)
    databases = [path for home in homes for path in files_in(home, ".db") if os.path.basename(path).startswith(app)]
    databases += [str(path) for path in folders if os.path.isfile(path)]
    in_databases: set[str] = set()
    for store in dict.fromkeys(databases):
        from chronicle.sources.opencode import database

        for each in database.find(Path(store)):
            if isinstance(each, SourceItem):
                in_databases.update((each.part, *each.hints))
            yield each
    for storage in stores(folders, f"{route}/storage"):
        if os.path.isdir(os.path.join(storage, "session")):
            from chronicle.sources.opencode import json_files

            yield from json_files.find(Path(storage), skipping=in_databases)


def read_session(unit: SourceItem, source: str) -> ParseResults:
    from chronicle.sources.opencode import database, json_files

    return json_files.read(unit, source) if unit.part == json_files.PART else database.read(unit, source)


def claim_sessions(path: Path, app: str) -> list[SourceItem] | None:
    from chronicle.sources.opencode import database, json_files

    units = database.claim(path)
    if units is None:
        units = json_files.claim(path)
    return units if units is not None and _writer_of(path) == app else None


def _writer_of(path: Path) -> str:
    """Kilo Code's files are just like OpenCode's. Where no name tells them apart, its version numbers do."""
    from chronicle.sources.opencode import database

    names = [path.name, path.parent.name, *(each.parent.name for each in path.parents if each.name == "storage")]
    named = (app for name in names for app in ("opencode", "kilo") if name.lower().startswith(app))
    return next(named, "") or ("kilo" if database.major_version(path) >= _FIRST_KILO_VERSION else "opencode")


def _folders() -> list[Path]:
    home, named = data_folder("opencode"), os.environ.get("OPENCODE_DB")
    return [home, home / os.path.expanduser(named)] if named else [home]


SOURCE = Source(
    name="opencode",
    label="OpenCode",
    version=1,
    folders=_folders,
    find=lambda folders: find_sessions(folders, "opencode"),
    read=lambda unit: read_session(unit, "opencode"),
    claim=lambda path: claim_sessions(path, "opencode"),
    resume=("opencode", "--session", "{id}"),
)
