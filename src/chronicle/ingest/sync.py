"""A sync: find what changed since the last one, and have it read and stored."""

import zlib
from collections.abc import Iterable, Sequence

from chronicle.archive import projects, sync_state
from chronicle.archive.database import Database, connect, get_meta, set_meta, transaction
from chronicle.archive.sync_state import ItemKey, ItemState
from chronicle.files import file_lock
from chronicle.ingest import discover
from chronicle.ingest.report import IngestReport, Progress
from chronicle.model import Problem
from chronicle.settings import Settings
from chronicle.sources.kit.source import Source, SourceItem
from chronicle.text.encoding import replace_surrogates

MAX_LOCK_WAIT = 24 * 3600


def sync(settings: Settings, progress: Progress | None = None, wait: float = MAX_LOCK_WAIT) -> IngestReport:
    """Read the installed apps. Raises LockBusyError if another process is still at it after `wait` seconds."""
    report = IngestReport(problems=[*settings.problems, *discover.misnamed_sources(settings)])
    # Damaged settings must not let in what they exclude.
    if settings.demo or "exclude" in settings.unreadable_options:
        return report
    with connect(settings) as db, file_lock(settings.lock_file("sync"), wait):
        _follow_renames(db, settings)
        known = sync_state.load(db)
        sources = discover.wanted_sources(settings)
        # Some apps write into projects, which the others must first make known.
        for in_projects in (False, True):
            group = [source for source in sources if source.in_projects == in_projects]
            if changed := _changed_units(db, settings, group, known, report):
                from chronicle.ingest.storing import store_units

                store_units(db, settings, changed, report, progress)
        if known:
            with transaction(db):
                sync_state.forget(db, known)
    return report


def stamp_prefix(source: Source, settings: Settings) -> str:
    """A new reader, or a change in what is excluded, has every unit read again."""
    excluded = repr((settings.options.exclude_projects, settings.options.exclude_sources))
    return f"{source.version}:{zlib.crc32(excluded.encode(errors='replace')):x} "


def _changed_units(
    db: Database, settings: Settings, sources: Sequence[Source], known: dict[ItemKey, ItemState], report: IngestReport
) -> list[tuple[Source, SourceItem, str]]:
    """The units to read, each with its new stamp. Those found are taken out of `known`, which leaves the vanished."""
    changed = {}
    for source in sources:
        prefix, problems, met = stamp_prefix(source, settings), [], set()
        for found in discover.find(source, settings, db):
            if isinstance(found, Problem):
                problems.append(found)
                continue
            key, stamp = (
                (source.name, replace_surrogates(found.path), replace_surrogates(found.part)),
                prefix + replace_surrogates(found.stamp),
            )
            if key in met:
                continue
            met.add(key)
            seen = known.pop(key, None)
            if seen and seen.stamp == stamp:
                report.seen.update(seen.conversations)
                report.problems.extend(seen.problems)
            else:
                changed[key] = (source, found, stamp)
        _note_problems(db, source, problems, known)
        report.problems.extend(problems)
    return sorted(changed.values(), key=lambda each: -each[1].modified)


def _note_problems(db: Database, source: Source, problems: Iterable[Problem], known: dict[ItemKey, ItemState]) -> None:
    """Keep the problems that finding met for `stats` and `doctor`, under a unit with no path."""
    key, seen = (source.name, "", ""), ItemState("", (), tuple(problems))
    if seen.problems and known.pop(key, None) != seen:
        with transaction(db):
            sync_state.save(db, key, seen)


def _follow_renames(db: Database, settings: Settings) -> None:
    renamed = settings.options.renamed_folders
    if (get_meta(db, "renamed_folders") or "{}") != repr(renamed):
        with transaction(db):
            projects.regroup(db, renamed)
            set_meta(db, "renamed_folders", repr(renamed))
