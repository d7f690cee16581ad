from collections import Counter
from pathlib import Path

import click

from chronicle.cli.options import json_option
from chronicle.cli.output import print_json, print_note, print_problems, print_result, progress_bar
from chronicle.errors import ChronicleError, UnreadableError
from chronicle.ingest.imports import import_paths
from chronicle.ingest.sync import sync
from chronicle.maintenance.backup import can_unpack
from chronicle.maintenance.restore import Restored, restore
from chronicle.model import Problem
from chronicle.render.ingest import report_json, report_text
from chronicle.render.text import pluralize
from chronicle.saved.split import Change, split
from chronicle.search.embeddings.config import embeddings_enabled
from chronicle.settings import Settings


@click.command("sync")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def sync_command(settings: Settings, as_json: bool) -> None:
    """Archive what is new in the installed apps."""
    with progress_bar("Indexing") as progress:
        report = sync(settings, progress)
    _embed_what_is_new(settings)
    if as_json:
        print_json(report_json(report))
        return
    print_problems(report.problems)
    print_result(report_text(report))
    if not report.seen:
        _explain_if_empty(settings)


def _embed_what_is_new(settings: Settings) -> None:
    try:
        if embeddings_enabled(settings):
            from chronicle.search.embeddings.building import embed_missing

            with progress_bar("Embedding") as progress:
                embed_missing(settings, progress)
    except ChronicleError as error:
        print_note(str(error))  # The history itself is safe.


def _explain_if_empty(settings: Settings) -> None:
    from chronicle.api.conversations import searched_folders
    from chronicle.cli.options import cli_context
    from chronicle.render.search import empty_archive_text

    if places := empty_archive_text(searched_folders(cli_context(settings, no_sync=True))):
        print_note(places)


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and store nothing.")
@json_option
@click.pass_obj
def import_command(settings: Settings, paths: tuple[Path, ...], dry_run: bool, as_json: bool) -> None:
    """Archive exports, logs or any app's history: files, folders or zips.

    A backup is merged into the archive, with its deletions and settings.
    """
    backups = [path for path in paths if can_unpack(path.expanduser())]
    with progress_bar("Importing") as progress:
        report = import_paths(settings, [path for path in paths if path not in backups], dry_run, progress)
        restored = []
        for path in backups:
            try:
                restored.append(restore(settings.reloaded(), path.expanduser().absolute(), dry_run, progress))
            except UnreadableError as error:
                report.refused.append(Problem(str(path), str(error)))
    for each in restored:
        report.include(each.report)
    print_problems(report.refused if as_json else [*report.problems, *report.refused])
    if as_json:
        totals = {"messages": report.message_count, "sources": report.sources, "dry_run": dry_run}
        print_json(
            report_json(report) | totals | ({"deleted": sum(each.deleted for each in restored)} if restored else {})
        )
    elif report.seen or not report.refused:
        found = f"{pluralize(len(report.seen), 'conversation')} with {pluralize(report.message_count, 'message')}"
        lead = "Dry run, nothing stored. Found" if dry_run else "Read"
        sources = f" ({', '.join(sorted(report.sources))})" if report.sources else ""
        print_result(f"{lead} {found}{sources}: {report_text(report)}")
    for each in restored:
        print_note(_restored_text(each, dry_run))
    if report.refused:
        raise click.exceptions.Exit(1)


def _restored_text(restored: Restored, dry_run: bool) -> str:
    facts = [] if dry_run else ["settings merged", f"{pluralize(restored.files, 'file')} restored"]
    facts.append(
        f"its deletions {'would reach' if dry_run else 'reached'} {pluralize(restored.deleted, 'conversation')}"
    )
    if restored.revived:
        facts.append(f"{restored.revived:,} deleted here {'would come' if dry_run else 'came'} back")
    return f"Backup of {restored.host}: {', '.join(facts)}."


@click.command("split")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--out", metavar="DIR", type=Path, help="Write here. The default is chats/, which is searched.")
@click.pass_obj
def split_command(settings: Settings, file: Path, out: Path | None) -> None:
    """Write each conversation of an export to a file of its own."""
    folder = out.expanduser() if out else settings.chats_folder
    changes: Counter[Change] = Counter()
    problems = []
    with progress_bar("Splitting") as progress:
        for piece in split(file.expanduser(), folder):
            if isinstance(piece, Problem):
                problems.append(piece)
                continue
            changes[piece.change] += 1
            if progress:
                progress(changes.total(), 0)
    print_problems(problems)
    tally = ", ".join(f"{count:,} {change}" for change, count in sorted(changes.items()))
    print_result(f"Split {pluralize(changes.total(), 'conversation')} into {folder}: {tally}.")
