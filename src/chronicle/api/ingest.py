"""Getting history into the archive: syncing the installed apps, importing files, and the demo.

A sync with nothing to do must start quickly, so the other functions import what they need when they are called.
"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from chronicle.api.context import Context
from chronicle.api.reminders import trace_fixes
from chronicle.errors import ChronicleError, UnreadableError
from chronicle.ingest import discover
from chronicle.ingest import sync as syncing
from chronicle.ingest.report import IngestReport
from chronicle.model import Problem
from chronicle.search.embeddings.config import embeddings_enabled
from chronicle.settings import Options, Settings
from chronicle.sources.kit.source import SourceItem
from chronicle.sources.registry import EXPORTS

if TYPE_CHECKING:
    from chronicle.maintenance.restore import RestoreReport

__all__ = [
    "ImportResult",
    "IngestReport",
    "SplitResult",
    "count_histories",
    "demo_settings",
    "export_source",
    "import_export",
    "import_paths",
    "split",
    "sync",
]


class ImportResult(Struct, frozen=True):
    report: IngestReport  # It includes the backups' conversations.
    backups: list["RestoreReport"]
    dry_run: bool


class SplitResult(Struct, frozen=True):
    folder: Path
    counts: Counter[str]  # Of the files that were added, updated and unchanged.
    problems: list[Problem]


def sync(ctx: Context, *, embed: bool = True) -> IngestReport:
    """Archive what is new in the installed apps, trace its fixes, and compute its embeddings if they are turned on."""
    with ctx.progress("Indexing") as progress:
        report = syncing.sync(ctx.settings, progress)
    ctx.sync_policy = None  # Later calls on this context need no sync of their own.
    trace_fixes(ctx)
    try:
        if embed and embeddings_enabled(ctx.settings):
            from chronicle.search.embeddings.building import embed_missing

            with ctx.progress("Embedding") as progress:
                embed_missing(ctx.settings, progress)
    except ChronicleError as error:
        ctx.note(str(error))  # The history itself is archived, so the sync has succeeded.
    return report


def import_paths(ctx: Context, paths: Sequence[Path], *, dry_run: bool = False) -> ImportResult:
    """Import files, folders and zips for the user. A backup is restored, with its deletions and settings."""
    from chronicle.ingest import imports
    from chronicle.maintenance.backup import is_restorable
    from chronicle.maintenance.restore import restore

    backups = [path for path in paths if is_restorable(path.expanduser())]
    restored = []
    with ctx.progress("Importing") as progress:
        report = imports.import_paths(ctx.settings, [path for path in paths if path not in backups], dry_run, progress)
        for path in backups:
            try:  # Each backup may change the settings.
                restored.append(restore(ctx.settings.reloaded(), path.expanduser().absolute(), dry_run, progress))
            except UnreadableError as error:
                report.refused.append(Problem(str(path), str(error)))
    for backup in restored:
        report.include(backup.report)
    if not dry_run:
        trace_fixes(ctx)
    return ImportResult(report, restored, dry_run)


def import_export(ctx: Context, export: Path, *, private: bool) -> tuple[IngestReport, list[str]]:
    """Import a chat app's export. With `private`, also hide its sources from agents, and return their names."""
    from chronicle.api.settings import PrivateTarget, set_private

    first = export_source(ctx, export)
    if not private:
        return import_paths(ctx, [export]).report, []
    set_private(ctx, PrivateTarget("source", first))  # Now, so that no running agent sees it even for a moment.
    report = import_paths(ctx, [export]).report
    others = [source for source in report.sources if source in EXPORTS and source != first]
    for source in others:
        set_private(ctx, PrivateTarget("source", source))
    return report, [first, *others]


def split(ctx: Context, export: Path, folder: Path | None = None) -> SplitResult:
    """Write each conversation of an export to a file of its own, by default among the saved chats."""
    from chronicle.saved import split as splitting

    result = SplitResult(folder.expanduser() if folder else ctx.settings.chats_folder, Counter(), [])
    with ctx.progress("Splitting") as progress:
        for file in splitting.split(export.expanduser(), result.folder):
            if isinstance(file, Problem):
                result.problems.append(file)
                continue
            result.counts[file.outcome] += 1
            if progress:
                progress(result.counts.total(), 0)
    return result


def count_histories(ctx: Context) -> list[tuple[str, int]]:
    """Count each app's items of history, without parsing them or opening the archive. Returns labels, largest first."""
    counts = []
    for source in discover.wanted_sources(ctx.settings):
        with suppress(Exception):  # A sync reports an app whose history can't be listed.
            found = source.find(discover.folders_of(source, ctx.settings))
            counts.append((source.label, sum(isinstance(item, SourceItem) for item in found)))
    return sorted(counts, key=lambda count: -count[1])


def export_source(ctx: Context, path: Path) -> str:
    """Return the source of the first conversation at the path. Raises ChronicleError, with the reason, if none is."""
    from chronicle.ingest import imports
    from chronicle.maintenance.backup import is_restorable

    if is_restorable(path):
        raise ChronicleError(f"{path.name} is a backup. Leave this empty, and afterwards run `chronicle import` on it.")
    reason = "It contains no conversation."
    for _, results in imports.parse_files(path):
        for result in results:
            if not isinstance(result, Problem):
                return result.source
            reason = result.reason
    raise ChronicleError(f"Can't import {path.name}. {reason}")


@contextmanager
def demo_settings() -> Iterator[Settings]:
    """Create a temporary archive of the sample history, and yield the settings that select it."""
    import tempfile

    from chronicle import demo
    from chronicle.ingest import imports

    with tempfile.TemporaryDirectory(prefix="chronicle-demo-", ignore_cleanup_errors=True) as folder:
        settings = Settings(Path(folder), Options(host="laptop"), demo=True)
        imports.import_conversations(settings, demo.conversations(time.time()))
        yield settings
