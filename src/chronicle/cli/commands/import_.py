from pathlib import Path

import click

from chronicle.cli.output import note, progress_bar, report_problems, say, say_json
from chronicle.cli.session import json_option
from chronicle.errors import UnreadableError
from chronicle.model import Problem
from chronicle.render.labels import counted
from chronicle.settings import Settings
from chronicle.sync.importing import Imported, import_paths
from chronicle.upkeep.restore import Restored, restore
from chronicle.upkeep.unpacking import can_unpack


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and store nothing.")
@json_option
@click.pass_obj
def command(settings: Settings, paths: tuple[Path, ...], dry_run: bool, as_json: bool) -> None:
    """Archive exports, logs or any app's history: files, folders or zips.

    A backup is merged into the archive, with its deletions and settings.
    """
    backups = [path for path in paths if can_unpack(path.expanduser())]
    with progress_bar("Importing") as progress:
        result = import_paths(settings, [path for path in paths if path not in backups], dry_run, progress)
        restored = []
        for path in backups:
            try:
                restored.append(restore(settings.reloaded(), path.expanduser().absolute(), dry_run, progress))
            except UnreadableError as error:
                result.refused.append(Problem(str(path), str(error)))
    for each in restored:
        _add(result, each.imported)
    report = result.report
    report.problems.extend(result.refused)
    report_problems(result.refused if as_json else report.problems)
    if as_json:
        totals = {"messages": result.messages, "sources": result.sources, "dry_run": dry_run}
        say_json(report.as_json() | totals | ({"deleted": sum(each.deleted for each in restored)} if restored else {}))
    elif report.seen or not result.refused:
        found = f"{counted(len(report.seen), 'conversation')} with {counted(result.messages, 'message')}"
        lead = "Dry run, nothing stored. Found" if dry_run else "Read"
        sources = f" ({', '.join(sorted(result.sources))})" if result.sources else ""
        say(f"{lead} {found}{sources}: {report.summary()}")
    for each in restored:
        note(_restored_text(each, dry_run))
    if result.refused:
        raise click.exceptions.Exit(1)


def _add(total: Imported, more: Imported) -> None:
    total.report.added |= more.report.added
    total.report.updated |= more.report.updated - total.report.added
    total.report.seen |= more.report.seen
    total.report.problems += more.report.problems
    total.sources += more.sources
    total.messages += more.messages


def _restored_text(restored: Restored, dry_run: bool) -> str:
    facts = [] if dry_run else ["settings merged", f"{counted(restored.files, 'file')} restored"]
    facts.append(f"its deletions {'would reach' if dry_run else 'reached'} {counted(restored.deleted, 'conversation')}")
    if restored.revived:
        facts.append(f"{restored.revived:,} deleted here {'would come' if dry_run else 'came'} back")
    return f"Backup of {restored.host}: {', '.join(facts)}."
