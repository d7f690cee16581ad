"""Writing what was read, in short batches so that other writers get their turn."""

import time
from collections.abc import Sequence

from chronicle.archive import sync_state
from chronicle.archive.database import Database, set_meta, transaction
from chronicle.archive.sync_state import ItemKey, ItemState
from chronicle.archive.write import apply
from chronicle.ingest.pipeline import Done, Job, perform
from chronicle.ingest.report import IngestReport, Progress
from chronicle.ingest.workers import performed
from chronicle.settings import Settings
from chronicle.sources.kit.source import Source, SourceItem

BATCH_BYTES = 12 << 20
_BATCH_SECONDS = 1.0


def store_units(
    db: Database,
    settings: Settings,
    changed: Sequence[tuple[Source, SourceItem, str]],
    report: IngestReport,
    progress: Progress | None,
) -> None:
    jobs = [Job(source.name, unit) for source, unit, _ in changed]
    stamps = {job.key: stamp for job, (_, _, stamp) in zip(jobs, changed, strict=True)}
    batch: list[Done] = []
    size, due = 0, time.monotonic() + _BATCH_SECONDS
    for count, done in enumerate(performed(jobs, db, settings), start=1):
        batch.append(done)
        size += sum(write.size for write in done.writes)
        if size >= BATCH_BYTES or count == len(jobs) or time.monotonic() >= due:
            with transaction(db):
                _store_batch(db, settings, batch, stamps, report)
                # For other processes, which say how far this one has come.
                set_meta(db, "sync_progress", f"{count} of {len(jobs)}" if count < len(jobs) else "")
            batch, size, due = [], 0, time.monotonic() + _BATCH_SECONDS
        if progress:
            progress(count, len(jobs))


def _store_batch(
    db: Database, settings: Settings, batch: list[Done], stamps: dict[ItemKey, str], report: IngestReport
) -> None:
    writes = [write for done in batch for write in done.writes]
    overtaken = set(map(id, apply(db, writes, settings.options.renamed_folders)))
    report.note_all(write for write in writes if id(write) not in overtaken)
    for done in batch:
        if not overtaken.isdisjoint(map(id, done.writes)):
            # Something else fed the same conversation meanwhile. Inside this transaction nothing can again.
            done = perform(done.job, db, settings, store=True)
            report.note_all(done.writes)
        report.seen.update(done.listed)
        report.problems.extend(done.problems)
        stamp = "" if done.retry else stamps[done.job.key]
        sync_state.save(db, done.job.key, ItemState(stamp, tuple(done.listed), tuple(done.problems)))
