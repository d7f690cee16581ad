"""Printing results to stdout, and notes, progress and logs to stderr. Control characters never reach the terminal."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

from chronicle.model import Problem
from chronicle.text.dates import iso
from chronicle.text.encoding import strip_control_chars
from chronicle.text.masking import mask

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
        from chronicle.text.masking import mask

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


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, message = iso(record.created), mask(super().format(record))
        if self._as_json:
            return json.dumps({"time": time, "level": record.levelname, "logger": record.name, "message": message})
        return strip_control_chars(f"{time} {record.levelname} {record.name}: {message}")


def configure_logging() -> None:
    """Send the servers' log to stderr, masked, and as JSON lines if CHRONICLE_LOG_FORMAT asks for that."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(os.environ.get("CHRONICLE_LOG_FORMAT", "").strip().lower() == "json"))
    wanted = os.environ.get("CHRONICLE_LOG_LEVEL", "").strip().upper() or "WARNING"
    level = logging.getLevelNamesMapping().get(wanted)
    logging.basicConfig(level=level or logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    if level is None:
        logging.getLogger("chronicle").warning(
            "CHRONICLE_LOG_LEVEL=%s is unknown. Use debug, info, warning or error.", wanted
        )
