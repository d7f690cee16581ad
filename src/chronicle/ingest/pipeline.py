"""Reading one unit and preparing its writes. This is the work that is shared out among processes."""

import sqlite3
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from chronicle.archive import projects
from chronicle.archive.database import Database
from chronicle.archive.sync_state import ItemKey
from chronicle.archive.write import Origin, PreparedWrite, apply, prepare
from chronicle.ingest.discover import reason_of
from chronicle.model import Conversation, Problem
from chronicle.settings import Settings
from chronicle.sources import registry
from chronicle.sources.kit.source import ParseResults, SourceItem
from chronicle.text.encoding import replace_surrogates

_MOST_PROBLEMS = 20


class Job(Struct, frozen=True):
    source: str
    unit: SourceItem

    @property
    def key(self) -> ItemKey:
        return self.source, replace_surrogates(self.unit.path), replace_surrogates(self.unit.part)

    @property
    def origin(self) -> Origin:
        return Origin(self.key[1], replace_surrogates(self.unit.stamp), registry.source(self.source).version)

    def read(self) -> ParseResults:
        yield from registry.source(self.source).read(self.unit)


class Done(Struct):
    job: Job
    writes: list[PreparedWrite] = []
    listed: list[str] = []  # The conversations that it holds, without mere subagents.
    problems: list[Problem] = []
    retry: bool = False  # The trouble may pass with no change to the file, as a lock or permission does.


def perform(job: Job, db: Database, settings: Settings, store: bool = False) -> Done:
    """With `store`, each write is applied as soon as it is prepared."""
    done = Done(job)
    for found in catch_errors(job.read(), job.unit.path, done):
        if isinstance(found, Problem):
            done.problems.append(found)
        elif not is_excluded(found, settings):
            write = prepare(db, with_local_host(found, settings), job.origin)
            done.writes.append(write)
            if store:
                apply(db, [write], settings.options.renamed_folders)
            if write.effect != "deleted" and any(message.is_dialogue for message in found.messages):
                done.listed.append(write.id)
    done.problems = cap_problems(done.problems)
    return done


def catch_errors(reading: ParseResults, path: str, done: Done | None = None) -> Iterator[Conversation | Problem]:
    """A reader that fails costs the rest of its own file, and nothing else."""
    try:
        yield from reading
    except FileNotFoundError:
        return  # The app moved or deleted it just now.
    except Exception as error:
        if done and isinstance(error.__cause__ or error, OSError | sqlite3.OperationalError):
            done.retry = True
        yield Problem(path, reason_of(error))


def cap_problems(problems: Iterable[Problem]) -> list[Problem]:
    found = [Problem(replace_surrogates(each.path), replace_surrogates(each.reason)) for each in problems]
    if len(found) <= _MOST_PROBLEMS:
        return found
    return [*found[:_MOST_PROBLEMS], Problem(found[-1].path, f"and {len(found) - _MOST_PROBLEMS} more problems")]


def with_local_host(conversation: Conversation, settings: Settings) -> Conversation:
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
