from collections import Counter
from pathlib import Path

import click

from chronicle.cli.output import progress_bar, report_problems, say
from chronicle.model import Problem
from chronicle.render.labels import counted
from chronicle.saved.split import Change, split
from chronicle.settings import Settings


@click.command("split")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--out", metavar="DIR", type=Path, help="Write here. The default is chats/, which is searched.")
@click.pass_obj
def command(settings: Settings, file: Path, out: Path | None) -> None:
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
    report_problems(problems)
    tally = ", ".join(f"{count:,} {change}" for change, count in sorted(changes.items()))
    say(f"Split {counted(changes.total(), 'conversation')} into {folder}: {tally}.")
