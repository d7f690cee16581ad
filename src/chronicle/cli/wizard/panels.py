"""The panels that the wizard prints: the history that it found, its plan, and the final summary."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from chronicle import __version__
from chronicle.api.audit import Audit
from chronicle.api.context import Context
from chronicle.api.conversations import Statistics, source_label
from chronicle.api.ingest import count_histories
from chronicle.cli.client_changes import short_path
from chronicle.cli.output import console
from chronicle.cli.wizard.plan import SetupPlan
from chronicle.clients.install import ClientChange
from chronicle.render.audit import audit_headlines
from chronicle.render.text import pluralize
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten

PURPLE, PURPLE_LIGHT = "#875fff", "#af87ff"
_MAX_WIDTH = 92
_MAX_TITLE_CHARS = 50

_GridRow = tuple[str, str | Text]


def print_welcome(ctx: Context) -> None:
    found = [(label, pluralize(count, "conversation")) for label, count in count_histories(ctx) if count]
    heading = "History found on this machine:" if found else "No history yet. Chronicle will pick it up as you chat."
    intro = Text("Private, offline memory for your coding agents.\n", "dim")
    _print_panel(f"Chronicle {__version__}", intro, Text(heading), _grid(found))


def print_plan(plan: SetupPlan) -> None:
    rows = [("Archive", short_path(plan.base)), ("Apps", ", ".join(client.label for client in plan.clients) or "none")]
    if plan.export:
        rows.append(("Import", short_path(plan.export) + (", private" if plan.private_export else "")))
    rows += [
        ("Hooks", ", ".join(client.label for client in plan.clients if plan.hooks and client.hooks)),
        (
            "At prompts",
            ", ".join(each.label for each in plan.clients if plan.prompt_recall and each.recalls_at_prompts),
        ),
        ("Skill", ", ".join(client.label for client in plan.clients if plan.skill and client.skills)),
    ]
    _print_panel("The plan", _grid(row for row in rows if row[1]))


def print_summary(
    base: Path, totals: Statistics, changes: list[ClientChange], notes: list[str], titles: list[str], ok: bool
) -> None:
    counts = f"{pluralize(totals.conversations, 'conversation')}, {pluralize(totals.messages, 'message')}"
    sources = ", ".join(f"{source_label(total.name)} {total.conversations:,}" for total in totals.sources)
    rows: list[_GridRow] = [("Archive", f"{counts} in {short_path(base)}"), *([("From", sources)] if sources else [])]
    by_client = defaultdict(list)
    for change in changes:
        by_client[change.client].append(change)
    rows += [(label, _checklist(client_changes)) for label, client_changes in by_client.items()]

    succeeded = [change for change in changes if change.outcome != "failed"]
    notes = notes + [f"{change.client} {change.part}: {change.note}" for change in succeeded if change.note]
    if any(change.part in ("server", "plugin") for change in succeeded):
        next_step = "Restart your apps, then ask your agent:"
    else:
        next_step = "No app has been set up. Run `chronicle add APP`, then ask its agent:"
    _print_panel(
        "Chronicle is ready" if ok else "Set up, apart from the errors above",
        _grid(rows),
        *(Text(strip_control_chars(f"\n{note}"), "yellow") for note in notes),
        Text(f"\n{next_step}"),
        Text(strip_control_chars(f"  {_suggest_question(titles)}"), f"bold {PURPLE_LIGHT}"),
        Text("\nCheck with `chronicle doctor`. Undo with `chronicle remove --all`.", "dim"),
    )


def print_risks(audit: Audit) -> None:
    advice = Text("\n`chronicle audit` shows which they are, and what to do.", "dim")
    _print_panel("What is at risk", *map(Text, audit_headlines(audit)), advice)


def _suggest_question(titles: list[str]) -> str:
    """Suggest a question about the newest conversation with a short title. A long title is usually just a prompt."""
    if not titles:
        return "What did we work on last week?"
    title = next((title for title in titles if len(title) <= _MAX_TITLE_CHARS), titles[0])
    return f"Where did we leave off with “{shorten(title, _MAX_TITLE_CHARS)}”?"


def _checklist(changes: list[ClientChange]) -> Text:
    """Show one client's changes as a tick or cross for each part, followed by its settings file."""
    failed = {change.part for change in changes if change.outcome == "failed"}
    names = dict.fromkeys(change.part for change in changes)  # A part may be in several files.
    parts = (Text.assemble(("✗ ", "red") if name in failed else ("✓ ", "green"), name) for name in names)
    return Text("  ").join([*parts, Text(short_path(changes[0].file), "dim")])


def _grid(rows: Iterable[_GridRow]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style=PURPLE_LIGHT, no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in rows:
        grid.add_row(
            Text(strip_control_chars(name)), value if isinstance(value, Text) else Text(strip_control_chars(value))
        )
    return grid


def _print_panel(title: str, *parts: RenderableType) -> None:
    out = console()
    heading, width = Text(title, f"bold {PURPLE_LIGHT}"), min(out.width, _MAX_WIDTH)
    out.print(Panel(Group(*parts), box.ROUNDED, title=heading, title_align="left", border_style=PURPLE, width=width))
