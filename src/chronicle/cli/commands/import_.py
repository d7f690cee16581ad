from pathlib import Path

import click

from chronicle.cli.output import progress_bar, report_problems, say, say_json
from chronicle.cli.session import json_option
from chronicle.render.labels import counted
from chronicle.settings import Settings
from chronicle.sync.importing import import_paths


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and store nothing.")
@json_option
@click.pass_obj
def command(settings: Settings, paths: tuple[Path, ...], dry_run: bool, as_json: bool) -> None:
    """Archive exports, logs or any app's history: files, folders or zips."""
    with progress_bar("Importing") as progress:
        result = import_paths(settings, paths, dry_run, progress)
    report = result.report
    report.problems.extend(result.refused)
    report_problems(result.refused if as_json else report.problems)
    if as_json:
        say_json(report.as_json() | {"messages": result.messages, "sources": result.sources, "dry_run": dry_run})
    elif report.seen or not result.refused:
        found = f"{counted(len(report.seen), 'conversation')} with {counted(result.messages, 'message')}"
        lead = "Dry run, nothing stored. Found" if dry_run else "Read"
        say(f"{lead} {found} ({', '.join(sorted(result.sources))}): {report.summary()}")
    if result.refused:
        raise click.exceptions.Exit(1)
