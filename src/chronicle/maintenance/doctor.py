"""A check of everything that Chronicle depends on. Each finding says how to mend it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from chronicle.archive import sync_state
from chronicle.archive.database import connect
from chronicle.archive.integrity import find_damage
from chronicle.archive.privacy import Viewer
from chronicle.archive.reading import open_archive
from chronicle.archive.statistics import statistics
from chronicle.clients.status import ClientStatus, client_statuses
from chronicle.errors import ArchiveError, UsageError
from chronicle.files import LockBusyError
from chronicle.ingest import discover
from chronicle.ingest.report import Progress
from chronicle.ingest.sync import sync
from chronicle.maintenance.repair import damaged_copies, drop_doubles
from chronicle.model import Problem
from chronicle.settings import Settings
from chronicle.sources import registry
from chronicle.sources.saved import config
from chronicle.text.masking import mask

Topic = Literal["archive", "settings", "sources", "clients"]

_SYNC_WAIT_SECONDS = 10
_UNREAD_MEND = "Mend or remove it, then run `chronicle sync`. If the app itself opens it, report it as Chronicle's bug."


class Finding(Struct, frozen=True):
    topic: Topic
    severity: Literal["error", "warning"]  # With a warning, all else works.
    subject: str
    detail: str
    mend: str


class SourceState(Struct):
    name: str
    conversations: int = 0
    messages: int = 0
    last: float | None = None
    folders: list[str] = []  # Those that exist.
    unread: list[Problem] = []
    excluded: bool = False


class Diagnosis(Struct):
    integrity: Literal["ok", "damaged", "unknown"]
    findings: list[Finding]
    sources: list[SourceState] = []
    clients: list[ClientStatus] = []

    @property
    def is_healthy(self) -> bool:
        return all(each.severity != "error" for each in self.findings)


def diagnose(settings: Settings, sync_first: bool = True, progress: Progress | None = None) -> Diagnosis:
    diagnosis = _examine_archive(settings, sync_first, progress)
    diagnosis.findings += [*_base_folder_findings(settings), *_settings_findings(settings)]
    diagnosis.sources = _sources(settings, readable=diagnosis.integrity == "ok")
    diagnosis.findings += _source_findings(diagnosis.sources, {each.subject for each in diagnosis.findings})
    diagnosis.clients = [] if settings.demo else client_statuses()
    diagnosis.findings += (
        Finding("clients", "error" if each.state == "broken" else "warning", each.label, mask(each.detail), each.mend)
        for each in diagnosis.clients
        if each.mend
    )
    return diagnosis


def _examine_archive(settings: Settings, sync_first: bool, progress: Progress | None) -> Diagnosis:
    """Nothing is written to it unless it is sound."""
    path, diagnosis = str(settings.archive_file), Diagnosis("unknown", [])
    try:
        damage = find_damage(settings)
        diagnosis.integrity = "damaged" if damage else "ok"
        if damage:
            does = "rebuilds the index" if damage.index_only else "salvages what it can and keeps this file"
            mend = f"Run `chronicle doctor --repair`, which {does}."
            diagnosis.findings.append(Finding("archive", "error", path, f"It is damaged: {damage.detail}.", mend))
        elif sync_first:
            sync(settings, progress, _SYNC_WAIT_SECONDS)
            drop_doubles(settings)
    except LockBusyError:
        detail = "Another Chronicle process is still indexing, so the counts may be low."
        diagnosis.findings.append(Finding("archive", "warning", path, detail, "Run this again when it is done."))
    except ArchiveError as error:
        cause, _, mend = str(error).partition(". ")
        diagnosis.findings.append(Finding("archive", "error", path, f"{cause}.", mend))
    return diagnosis


def _base_folder_findings(settings: Settings) -> Iterator[Finding]:
    base, archive = settings.base, settings.archive_file
    if os.name == "posix" and archive.exists() and base.stat().st_mode & 0o011 and archive.stat().st_mode & 0o044:
        yield Finding("archive", "warning", str(archive), "Other users can read it.", f"Run `chmod 700 {base}`.")
    for path in damaged_copies(settings):
        detail = "A repair kept this damaged file. `prune` doesn't reach into it."
        yield Finding("archive", "warning", str(path), detail, "Delete it once you miss nothing.")


def _settings_findings(settings: Settings) -> Iterator[Finding]:
    problems = [*settings.problems, *discover.misnamed_sources(settings), *config.load(settings.base).problems]
    for name in settings.options.private_sources:
        try:
            registry.source_name(name)
        except UsageError as error:
            problems.append(Problem(str(settings.options_file), str(error)))
    for problem in problems:
        detail, _, mend = mask(problem.reason).rpartition(". ")
        yield Finding(
            "settings", "error", problem.path, f"{detail}." if detail else mend, mend if detail else "Mend it."
        )
    for folders in settings.options.extra_folders.values():
        for folder in folders:
            if not os.path.exists(os.path.expanduser(folder)):
                mend = f"Mount it, or take it out of extra_folders in {settings.options_file}."
                yield Finding("settings", "warning", folder, "There is no such folder.", mend)


def _sources(settings: Settings, readable: bool) -> list[SourceState]:
    """Each source that is installed, or has anything in the archive."""
    states = {name: SourceState(name) for name in registry.NAMES}
    wanted = {source.name for source in discover.wanted_sources(settings)}
    for source in registry.apps():
        has_no_folder = source.in_base or source.in_projects  # None that would show it to be installed.
        folders = [] if settings.demo or has_no_folder else discover.folders_of(source, settings)
        states[source.name].folders = [str(folder) for folder in folders if os.path.exists(folder)]
        states[source.name].excluded = source.name not in wanted
    if readable:
        with open_archive(settings, Viewer("person")) as archive:
            for total in statistics(archive).sources:
                state = states.setdefault(total.name, SourceState(total.name))
                state.conversations, state.messages, state.last = total.conversations, total.messages, total.last
        with connect(settings) as db:
            for name, problem in sync_state.problems(db):
                states.setdefault(name, SourceState(name)).unread.append(Problem(problem.path, mask(problem.reason)))
    return [each for each in states.values() if each.conversations or each.folders or each.unread]


def _source_findings(sources: list[SourceState], told: set[str]) -> Iterator[Finding]:
    reasons = defaultdict(list)
    for source in sources:
        closed = [each for each in source.folders if os.path.isdir(each) and not os.access(each, os.R_OK | os.X_OK)]
        for problem in (*source.unread, *(Problem(each, "This folder can't be opened.") for each in closed)):
            reasons[problem.path].append(problem.reason)
    for path, found in reasons.items():
        if path not in told:
            more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
            is_closed = os.path.isdir(path) or (os.path.exists(path) and not os.access(path, os.R_OK))
            mend = "Give your user the right to read it, then run `chronicle sync`." if is_closed else _UNREAD_MEND
            yield Finding("sources", "warning", path, found[0] + more, mend)
