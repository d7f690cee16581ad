"""Taking in conversations that someone hands over: files, folders, zips, or records from another machine."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from chronicle.archive import deleting
from chronicle.archive.database import Database, connect, transaction
from chronicle.archive.write import Origin, PreparedWrite, apply, prepare, store
from chronicle.ingest.pipeline import Job, cap_problems, catch_errors, with_local_host
from chronicle.ingest.report import IngestReport, Progress
from chronicle.ingest.storing import BATCH_BYTES
from chronicle.model import Conversation, Problem
from chronicle.settings import Settings
from chronicle.sources import exports, registry
from chronicle.sources.kit.source import ParseResults
from chronicle.text.encoding import replace_surrogates

_NOTHING = (
    "It holds no conversation, or only a subagent's part of one. "
    "Give a ChatGPT or Claude.ai export, an app's history file or folder, a Markdown log or a JSON list of messages."
)
_NO_HISTORY_IN = {".git", "node_modules", "__pycache__", ".venv", "__MACOSX"}


class Imported(Struct):
    report: IngestReport
    sources: Counter[str]
    messages: int = 0  # Of dialogue, in all that was read.
    extended: set[str] = set()  # Stored conversations that were given only a subagent's work.
    refused: list[Problem] = []  # The given paths that held no conversation.


class Intake:
    """Stores a stream of conversations in batches. Call `flush` at the end."""

    def __init__(self, db: Database, settings: Settings, *, on_purpose: bool, dry_run: bool = False) -> None:
        """`on_purpose`: someone asked for these very conversations, so earlier deletions don't stop them."""
        self.result = Imported(IngestReport(), Counter())
        self._db, self._settings, self._on_purpose, self._dry_run = db, settings, on_purpose, dry_run
        self._batch: list[tuple[Conversation, Origin, PreparedWrite]] = []
        self._size = 0

    def add(self, conversation: Conversation, origin: Origin) -> str:
        """Gives the id under which it is stored."""
        conversation = with_local_host(conversation, self._settings)
        if self._on_purpose and not self._dry_run:
            deleting.lift_tombstone(self._db, conversation.id)
        write = prepare(self._db, conversation, origin)
        if write.effect == "deleted" and self._on_purpose:
            write.effect = "added"
        count = sum(message.is_dialogue for message in conversation.messages)
        if count and write.effect != "deleted" and write.id not in self.result.report.seen:
            self.result.report.seen.add(write.id)
            self.result.messages += count
            self.result.sources[conversation.source] += 1
        elif not count and (write.effect == "updated" or write.row):
            self.result.extended.add(write.id)
        self._batch.append((conversation, origin, write))
        self._size += write.size + sum(len(message.text) for message in conversation.messages)
        if self._size >= BATCH_BYTES:
            self.flush()
        return write.id

    def flush(self) -> None:
        batch, self._batch, self._size = self._batch, [], 0
        writes, renamed = [write for _, _, write in batch], self._settings.options.renamed_folders
        if batch and not self._dry_run:
            with transaction(self._db):
                overtaken = set(map(id, apply(self._db, writes, renamed)))
                writes = [
                    store(self._db, conversation, origin, renamed) if id(write) in overtaken else write
                    for conversation, origin, write in batch
                ]
        self.result.report.note_all(writes)


def import_conversations(settings: Settings, conversations: Iterable[Conversation], origin: str = "") -> Imported:
    with connect(settings) as db:
        intake = Intake(db, settings, on_purpose=True)
        for conversation in conversations:
            intake.add(conversation, Origin(replace_surrogates(origin)))
        intake.flush()
    return intake.result


def import_paths(
    settings: Settings, paths: Sequence[Path], dry_run: bool = False, progress: Progress | None = None
) -> Imported:
    with connect(settings) as db:
        intake = Intake(db, settings, on_purpose=True, dry_run=dry_run)
        result = intake.result
        for path in paths:
            problems, found_any = [], False
            for origin, reading in readings(path.expanduser().absolute()):
                own = []
                for found in reading:
                    if isinstance(found, Problem):
                        own.append(found)
                        continue
                    stored = intake.add(found, origin)
                    found_any |= stored in result.report.seen or stored in result.extended
                    if progress:
                        progress(len(result.report.seen), 0)
                problems.extend(cap_problems(own))
            result.report.problems.extend(problems if found_any else [])
            result.refused.extend([] if found_any else cap_problems(problems) or [_nothing_in(path)])
        intake.flush()
    return result


def _nothing_in(path: Path) -> Problem:
    return Problem(str(path), _NOTHING)


def readings(path: Path) -> Iterator[tuple[Origin, ParseResults]]:
    """Whatever a file or folder holds, judged by content."""
    if not path.exists():
        yield Origin(), [Problem(str(path), "There is no such file or folder. Check the path.")]
        return
    is_folder = path.is_dir()
    jobs: dict[tuple[str, str, str], Job] = {}
    others = []
    for file in _files_under(path) if is_folder else [path]:
        claimed = _claim(file)
        if claimed is None:
            others.append(file)
        else:
            jobs |= {job.key: job for job in claimed}
    taken = {each for job in jobs.values() for each in (job.unit.path, *job.unit.related)}
    for job in jobs.values():
        yield job.origin, catch_errors(job.read(), job.unit.path)
    for file in others:
        if not is_folder or not (str(file) in taken or exports.is_companion(file)):
            yield Origin(replace_surrogates(str(file))), catch_errors(_read_export(file), str(file))


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _NO_HISTORY_IN)
        yield from (path for name in sorted(files) if (path := Path(parent, name)).is_file())


def _claim(file: Path) -> list[Job] | None:
    for source in registry.apps():
        try:
            units = source.claim(file)
        except Exception:  # Then it is not this app's; the last reader says what is wrong with it.
            continue
        if units is not None:
            return [Job(source.name, unit) for unit in units]
    return None


def _read_export(file: Path) -> ParseResults:
    yield from exports.read_file(file)
