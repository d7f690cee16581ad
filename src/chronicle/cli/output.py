"""Printing results to stdout, and notes and progress to stderr. Control characters never reach the terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

from chronicle.model import Problem
from chronicle.text.encoding import strip_control_chars

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress as Bar
    from rich.progress import TaskID

    from chronicle.api.context import Progress

ACCENT = "medium_purple1"


def print_result(text: str) -> None:
    click.echo(strip_control_chars(text))


def print_note(text: str) -> None:
    click.echo(strip_control_chars(text), err=True)


def print_json(value: object) -> None:
    from chronicle.text.encoding import dumps

    click.echo(dumps(value, indent=2 if on_terminal() else None))


def print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        from chronicle.text.masking import mask  # Most commands have no problem to print.

        print_note(f"{problem.path}: {mask(problem.reason)}")


def on_terminal() -> bool:
    return sys.stdout.isatty()


def console(stderr: bool = False) -> "Console":
    """A Rich console that interprets no markup. Pass history through `strip_control_chars` as well."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bar(label: str) -> Iterator["Progress | None"]:
    """On a terminal, show a bar from the first progress report until the block ends."""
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
