"""The commands that bring history in: `sync`, `import` and `split`."""

from pathlib import Path

import click

from chronicle.api import ingest
from chronicle.api.context import Context
from chronicle.cli.options import json_option, with_context
from chronicle.cli.output import print_json, print_note, print_problems, print_result
from chronicle.render import ingest as render


@click.command("sync")
@json_option
@with_context
def sync_command(ctx: Context, as_json: bool) -> None:
    """Archive what is new in the installed apps."""
    report = ingest.sync(ctx)
    if as_json:
        print_json(render.report_json(report))
        return
    print_problems(report.problems)
    print_result(render.report_text(report))
    if not report.seen:
        _explain_empty_archive(ctx)


def _explain_empty_archive(ctx: Context) -> None:
    from chronicle.api.conversations import searched_folders
    from chronicle.render.search import empty_archive_text

    if text := empty_archive_text(searched_folders(ctx)):
        print_note(text)


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and store nothing.")
@json_option
@with_context
def import_command(ctx: Context, paths: tuple[Path, ...], dry_run: bool, as_json: bool) -> None:
    """Import exports, logs, backups or any app's history.

    Each path may be a file, a folder or a zip. A backup is merged into the archive, with its deletions and settings.
    """
    result = ingest.import_paths(ctx, paths, dry_run=dry_run)
    report = result.report
    if as_json:
        print_problems(report.refused)
        print_json(render.import_json(result))
    else:
        print_problems([*report.problems, *report.refused])
        if report.seen or not report.refused:
            print_result(render.import_text(result))
    for backup in result.backups:
        print_note(render.backup_text(backup, dry_run))
    if report.refused:
        raise click.exceptions.Exit(1)


@click.command("split")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--out",
    metavar="DIR",
    type=Path,
    help="Write the files here instead of to the saved chats.",
)
@with_context
def split_command(ctx: Context, file: Path, out: Path | None) -> None:
    """Split an export into one file for each conversation."""
    result = ingest.split(ctx, file, out)
    print_problems(result.problems)
    print_result(render.split_text(result))
