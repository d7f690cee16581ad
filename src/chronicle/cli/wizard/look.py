"""What the wizard shows: the histories that it found, its plan, and the closing dashboard."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from chronicle import __version__
from chronicle.archive.statistics import Statistics
from chronicle.cli.client_changes import short_path
from chronicle.cli.output import console
from chronicle.cli.wizard.plan import Plan
from chronicle.clients.install import ClientChange
from chronicle.ingest import discover
from chronicle.render.text import pluralize
from chronicle.settings import Settings
from chronicle.sources import registry
from chronicle.sources.kit.source import Source, SourceItem
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten

PURPLE, PURPLE_LIGHT = "#875fff", "#af87ff"
_WIDTH = 92
_TITLE_CHARS = 50
_EXPORT_LABELS = {"chatgpt": "ChatGPT", "claude-ai": "Claude.ai", "markdown": "Markdown", "generic": "Other imports"}

Row = tuple[str, str | Text]


def source_label(name: str) -> str:
    return registry.source(name).label if name in registry.APPS else _EXPORT_LABELS.get(name, name)


def welcome(settings: Settings) -> None:
    found = [(source.label, pluralize(count, "conversation")) for source, count in _histories(settings) if count]
    heading = "History found on this machine:" if found else "No history yet. Chronicle will pick it up as you chat."
    intro = Text("Private, offline memory for your coding agents.\n", "dim")
    _panel(f"Chronicle {__version__}", intro, Text(heading), _grid(found))


def preview(plan: Plan) -> None:
    rows = [("Archive", short_path(plan.base)), ("Apps", ", ".join(client.label for client in plan.clients) or "none")]
    if plan.export:
        rows.append(("Import", short_path(plan.export) + (", private" if plan.private_export else "")))
    rows += [
        ("Hooks", ", ".join(client.label for client in plan.clients if plan.hooks and client.hooks)),
        ("Skill", ", ".join(client.label for client in plan.clients if plan.skill and client.skills)),
    ]
    _panel("The plan", _grid(row for row in rows if row[1]))


def dashboard(
    base: Path, totals: Statistics, changes: list[ClientChange], notes: list[str], titles: list[str], ok: bool
) -> None:
    held = f"{pluralize(totals.conversations, 'conversation')}, {pluralize(totals.messages, 'message')}"
    sources = ", ".join(f"{source_label(total.name)} {total.conversations:,}" for total in totals.sources)
    rows: list[Row] = [("Archive", f"{held} in {short_path(base)}"), *([("From", sources)] if sources else [])]
    by_client = defaultdict(list)
    for change in changes:
        by_client[change.client].append(change)
    rows += [(label, _parts(own)) for label, own in by_client.items()]

    notes = notes + [
        f"{each.client} {each.part}: {each.note}" for each in changes if each.note and each.outcome != "failed"
    ]
    if any(change.part == "server" and change.outcome != "failed" for change in changes):
        step = "Restart your apps, then ask your agent:"
    else:
        step = "No app has been set up. Run `chronicle add APP`, then ask its agent:"
    _panel(
        "Chronicle is ready" if ok else "Set up, apart from the errors above",
        _grid(rows),
        *(Text(strip_control_chars(f"\n{note}"), "yellow") for note in notes),
        Text(f"\n{step}"),
        Text(strip_control_chars(f"  {_first_question(titles)}"), f"bold {PURPLE_LIGHT}"),
        Text("\nCheck with `chronicle doctor`. Undo with `chronicle remove --all`.", "dim"),
    )


def _first_question(titles: list[str]) -> str:
    """About the newest conversation with a title that fits whole. A long one is usually just its first prompt."""
    if not titles:
        return "What did we work on last week?"
    title = next((title for title in titles if len(title) <= _TITLE_CHARS), titles[0])
    return f"Where did we leave off with “{shorten(title, _TITLE_CHARS)}”?"


def _histories(settings: Settings) -> list[tuple[Source, int]]:
    """Counted without reading them, and without touching the archive."""
    counts = []
    for source in discover.wanted_sources(settings):
        try:
            found = source.find(discover.folders_of(source, settings))
            counts.append((source, sum(isinstance(each, SourceItem) for each in found)))
        except Exception:  # The sync that follows reports it.
            continue
    return sorted(counts, key=lambda each: -each[1])


def _parts(changes: list[ClientChange]) -> Text:
    marks = [("✗ ", "red") if change.outcome == "failed" else ("✓ ", "green") for change in changes]
    parts = (Text.assemble(mark, change.part) for mark, change in zip(marks, changes, strict=True))
    return Text("  ").join([*parts, Text(short_path(changes[0].file), "dim")])


def _grid(rows: Iterable[Row]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=PURPLE_LIGHT, no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in rows:
        grid.add_row(
            Text(strip_control_chars(name)), value if isinstance(value, Text) else Text(strip_control_chars(value))
        )
    return grid


def _panel(title: str, *parts: RenderableType) -> None:
    out = console()
    heading, width = Text(title, f"bold {PURPLE_LIGHT}"), min(out.width, _WIDTH)
    out.print(Panel(Group(*parts), box.ROUNDED, title=heading, title_align="left", border_style=PURPLE, width=width))
