"""Hits, lists and conversations for a person: styled on a terminal, plain when piped."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from chronicle.archive.reading import Archive
from chronicle.cli.output import ACCENT, console, note, on_terminal, say, say_json
from chronicle.model import Chat, Entry
from chronicle.render.json import results_json
from chronicle.render.search import hit_lines, where_it_looked
from chronicle.render.text import chat_line, counted, entry_label, speaker
from chronicle.search.results import Hit, Results
from chronicle.search.snippets import spans_in
from chronicle.text.dates import local_day, local_minute
from chronicle.text.encoding import printable
from chronicle.text.splitter import shorten

if TYPE_CHECKING:
    from rich.table import Table

_NAMES = {"U": "you", "A": "agent"}
_ROLE_COLOURS = {"user": "cyan", "assistant": "magenta"}


def show_results(archive: Archive, results: Results, as_json: bool) -> None:
    if as_json:
        say_json(results_json(results))
    elif on_terminal():
        for hit in results.hits:
            _print_hit(hit, results)
    elif results.hits:
        say("\n\n".join(map(hit_lines, results.hits)))
    if not results.hits and (places := where_it_looked(archive)):
        note(places)
    elif not as_json:
        for line in [*([] if results.hits else ["No conversation matches."]), *results.notes]:
            note(line)


def _print_hit(hit: Hit, results: Results) -> None:
    from rich.table import Table
    from rich.text import Text

    chat, out = hit.chat, console()
    details = " · ".join(filter(None, [local_day(chat.ended), chat.source, chat.folder.name, chat.folder.host]))
    title = Text.assemble(
        (chat.id, ACCENT), "  ", (printable(shorten(chat.title, 70)), "bold"), "  ", (printable(details), "dim")
    )
    out.print(title)
    grid = Table.grid(padding=(0, 1))
    grid.add_column(justify="right", style="dim", min_width=12, no_wrap=True)
    grid.add_column(overflow="fold")
    for quote in sorted([hit.match, *hit.more, *filter(None, [hit.exchange])], key=lambda each: each.entry.position):
        text = Text(printable(quote.text))
        for start, end in spans_in(text.plain, results):
            text.stylize("bold yellow", start, end)
        who = printable(speaker(quote.entry))
        grid.add_row(Text(f"{_NAMES.get(who, who)} {quote.entry.number}"), text)
    if hit.remark:
        grid.add_row("", Text(printable(hit.remark), "italic"))
    out.print(grid)
    out.print()


def table(*headings: str, right: Iterable[str] = ()) -> "Table":
    """Plain and quiet. The columns named in `right` hold numbers."""
    from rich.table import Table

    made = Table(box=None, header_style=f"bold {ACCENT}", pad_edge=False)
    for heading in headings:
        made.add_column(heading, justify="right" if heading in right else "left", no_wrap=True)
    return made


def show_list(chats: Sequence[Chat]) -> None:
    rows = [
        [
            chat.id,
            local_minute(chat.ended),
            chat.source,
            shorten(chat.folder.name, 24),
            str(chat.message_count),
            _titled(chat),
        ]
        for chat in chats
    ]
    if not on_terminal():
        say("\n".join("\t".join(row) for row in rows))
        return
    made = table("Id", "Last active", "Source", "Project", "Msgs", "Title", right=["Msgs"])
    made.expand, made.columns[-1].ratio, made.columns[0].style = True, 1, "dim"
    for row in rows:
        made.add_row(*map(printable, row))
    console().print(made)


def _titled(chat: Chat) -> str:
    return shorten(" ".join([chat.title, *(f"#{tag}" for tag in chat.annotations.tags)]), 200)


def show_conversation(chat: Chat, entries: Sequence[Entry]) -> None:
    header = f"{chat_line(chat, 200)} · {counted(chat.message_count, 'message')}"
    if not on_terminal():
        say("\n\n".join([header, *(f"{entry_label(entry)} {entry.text}" for entry in entries)]))
        return
    os.environ.setdefault("LESS", "-FRX")  # Colours, and no pager for what fits on the screen.
    lines = _styled(header, entries)
    if sys.stdin.isatty():
        click.echo_via_pager(lines, color=None)
    else:
        click.echo("".join(lines), nl=False)


def _styled(header: str, entries: Iterable[Entry]) -> Iterator[str]:
    yield click.style(printable(header), bold=True) + "\n"
    for entry in entries:
        who = printable(speaker(entry))
        colour = _ROLE_COLOURS[entry.role] if entry.is_dialogue else "yellow"
        time = click.style(f"  {local_minute(entry.time)}", dim=True) if entry.time else ""
        yield f"\n{click.style(f'[{entry.number}] {_NAMES.get(who, who)}', fg=colour, bold=True)}{time}\n"
        yield printable(entry.text) + "\n"
