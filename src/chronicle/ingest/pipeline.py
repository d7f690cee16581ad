"""Reading one unit and preparing its writes. This is the work that is shared out among processes."""

import sqlite3
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import projects
from chronicle.archive.database import Database
from chronicle.archive.sync_state import UnitKey
from chronicle.archive.write import Origin, Write, apply, prepare
from chronicle.ingest.discover import reason_of
from chronicle.model import Conversation, Problem
from chronicle.settings import Settings
from chronicle.sources import registry
from chronicle.sources.kit.source import Reading, Unit
from chronicle.text.encoding import well_formed

_MOST_PROBLEMS = 20


class Job(Struct, frozen=True):
    source: str
    unit: Unit

    @property
    def key(self) -> UnitKey:
        return self.source, well_formed(self.unit.path), well_formed(self.unit.part)

    @property
    def origin(self) -> Origin:
        return Origin(self.key[1], well_formed(self.unit.stamp), registry.source(self.source).version)

    def read(self) -> Reading:
        yield from registry.source(self.source).read(self.unit)


class Done(Struct):
    job: Job
    writes: list[Write] = []
    listed: list[str] = []  # The conversations that it holds, without mere subagents.
    problems: list[Problem] = []
    retry: bool = False  # The trouble may pass with no change to the file, as a lock or permission does.


def perform(job: Job, db: Database, settings: Settings, store: bool = False) -> Done:
    """With `store`, each write is applied as soon as it is prepared."""
    done = Done(job)
    for found in guarded(job.read(), job.unit.path, done):
        if isinstance(found, Problem):
            done.problems.append(found)
        elif not is_excluded(found, settings):
            write = prepare(db, localized(found, settings), job.origin)
            done.writes.append(write)
            if store:
                apply(db, [write], settings.options.renamed_folders)
            if write.effect != "deleted" and any(message.is_dialogue for message in found.messages):
                done.listed.append(write.id)
    done.problems = abridged(done.problems)
    return done


def guarded(reading: Reading, path: str, done: Done | None = None) -> Iterator[Conversation | Problem]:
    """A reader that fails costs the rest of its own file, and nothing else."""
    try:
        yield from reading
    except FileNotFoundError:
        return  # The app moved or deleted it just now.
    except Exception as error:
        if done and isinstance(error.__cause__ or error, OSError | sqlite3.OperationalError):
            done.retry = True
        yield Problem(path, reason_of(error))


def abridged(problems: Iterable[Problem]) -> list[Problem]:
    found = [Problem(well_formed(each.path), well_formed(each.reason)) for each in problems]
    if len(found) <= _MOST_PROBLEMS:
        return found
    return [*found[:_MOST_PROBLEMS], Problem(found[-1].path, f"and {len(found) - _MOST_PROBLEMS} more problems")]


def localized(conversation: Conversation, settings: Settings) -> Conversation:
    """The archive knows this machine by the empty name, so that renaming it changes no record."""
    return replace(conversation, host="") if conversation.host and conversation.host == settings.host else conversation


def is_excluded(conversation: Conversation, settings: Settings) -> bool:
    options = settings.options
    if conversation.source in options.exclude_sources:
        return True
    if not options.exclude_projects or not conversation.folder:
        return False
    folder = projects.inspect(conversation.folder, conversation.remote, on_disk=not conversation.host)
    return any(projects.matching([folder], each, str(settings.base)) for each in options.exclude_projects)
