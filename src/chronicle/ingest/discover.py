"""Asking every source what it has now."""

from collections.abc import Iterator
from pathlib import Path

from chronicle.archive.database import Database
from chronicle.archive.sync_state import ItemKey
from chronicle.errors import ChronicleError
from chronicle.ingest.exclusions import source_names
from chronicle.model import Problem
from chronicle.settings import Settings
from chronicle.sources import registry
from chronicle.sources.kit.source import Source, SourceItem
from chronicle.text.encoding import replace_surrogates


def wanted_sources(settings: Settings) -> list[Source]:
    excluded = source_names(settings.options.exclude_sources)
    return [source for source in registry.apps() if source.name not in excluded]


def misnamed_sources(settings: Settings) -> Iterator[Problem]:
    for name in (*settings.options.exclude_sources, *settings.options.extra_folders):
        try:
            registry.source_name(name)
        except ChronicleError as error:
            yield Problem(str(settings.options_file), str(error))


def folders_of(source: Source, settings: Settings) -> list[Path]:
    """The app's own folders, then those that the settings add."""
    extra = (
        Path(folder).expanduser()
        for name, folders in settings.options.extra_folders.items()
        if source.name in source_names([name])
        for folder in folders
    )
    return list(dict.fromkeys([*([settings.base] if source.in_base else source.folders()), *extra]))


def find_items(source: Source, settings: Settings, db: Database) -> Iterator[SourceItem | Problem]:
    folders = folders_of(source, settings)
    if source.in_projects:
        known = db.execute("SELECT path, worktree, main FROM folders WHERE host = ''").fetchall()
        folders = list(dict.fromkeys([*folders, *(Path(path) for row in known for path in row if path)]))
    try:
        yield from source.find(folders)
    except Exception as error:  # One app's trouble must not cost the others.
        path = getattr(error, "filename", None) or next(iter(folders), source.name)
        yield Problem(str(path), f"Can't list {source.label}'s history: {describe_failure(error)}")


def item_key(source: str, item: SourceItem) -> ItemKey:
    return source, replace_surrogates(item.path), replace_surrogates(item.part)


def describe_failure(error: Exception) -> str:
    if isinstance(error, ChronicleError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"not in the expected format ({type(error).__name__}: {error})"
