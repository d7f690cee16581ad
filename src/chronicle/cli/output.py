"""Results go to stdout and all else to stderr, and none of it can steer the terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

from chronicle.model import Problem
from chronicle.text.inert import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress as Bar
    from rich.progress import TaskID

    from chronicle.sync.report import Progress

ACCENT = "medium_purple1"


def say(text: str) -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def say_json(value: object) -> None:
    from chronicle.text.jsontext import dumps

    click.echo(dumps(value, indent=2 if on_terminal() else None))


def report_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        from chronicle.text.masking import mask

        note(f"{problem.path}: {mask(problem.reason)}")


def on_terminal() -> bool:
    return sys.stdout.isatty()


def console(stderr: bool = False) -> "Console":
    """It reads no markup, so text stays text. Pass recalled text through `printable` as well."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bar(label: str) -> Iterator["Progress | None"]:
    """On a terminal, a bar that appears with the first report and leaves no trace."""
    if not sys.stderr.isatty():
        yield None
        return
    with ExitStack() as stack:
        bars: list[tuple[Bar, TaskID]] = []

        def report(done: int, total: int) -> None:
            if not bars:
                from rich import progress

                columns = progress.BarColumn(complete_style=ACCENT), progress.MofNCompleteColumn()
                bar = progress.Progress(
                    label, *columns, progress.TimeRemainingColumn(), console=console(stderr=True), transient=True
                )
                bars.append((stack.enter_context(bar), bar.add_task(label)))
            bars[0][0].update(bars[0][1], completed=done, total=total or None)

        yield report
