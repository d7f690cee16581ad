"""Hits, lists and conversations for a person: styled on a terminal, plain when piped."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from chronicle.archive.reading import Archive
from chronicle.cli.output import ACCENT, console, on_terminal, print_json, print_note, print_result
from chronicle.model import ConversationInfo, NumberedMessage
from chronicle.render.json import results_json
from chronicle.render.search import hit_lines, where_it_looked
from chronicle.render.text import conversation_line, message_label, pluralize, speaker
from chronicle.search.results import Hit, SearchResults
from chronicle.search.snippets import spans_in
from chronicle.text.dates import local_day, local_minute
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten

if TYPE_CHECKING:
    from rich.table import Table

_NAMES = {"U": "you", "A": "agent"}
_ROLE_COLOURS = {"user": "cyan", "assistant": "magenta"}


def show_results(archive: Archive, results: SearchResults, as_json: bool) -> None:
    if as_json:
        print_json(results_json(results))
    elif on_terminal():
        for hit in results.hits:
            _print_hit(hit, results)
    elif results.hits:
        print_result("\n\n".join(map(hit_lines, results.hits)))
    if not results.hits and (places := where_it_looked(archive)):
        print_note(places)
    elif not as_json:
        for line in [*([] if results.hits else ["No conversation matches."]), *results.notes]:
            print_note(line)


def _print_hit(hit: Hit, results: SearchResults) -> None:
    from rich.table import Table
    from rich.text import Text

    conversation, out = hit.conversation, console()
    details = " · ".join(
        filter(
            None,
            [local_day(conversation.ended), conversation.source, conversation.folder.name, conversation.folder.host],
        )
    )
    title = Text.assemble(
        (conversation.id, ACCENT),
        "  ",
        (strip_control_chars(shorten(conversation.title, 70)), "bold"),
        "  ",
        (strip_control_chars(details), "dim"),
    )
    out.print(title)
    grid = Table.grid(padding=(0, 1))
    grid.add_column(justify="right", style="dim", min_width=12, no_wrap=True)
    grid.add_column(overflow="fold")
    for quote in sorted([hit.match, *hit.more, *filter(None, [hit.exchange])], key=lambda each: each.message.position):
        text = Text(strip_control_chars(quote.text))
        for start, end in spans_in(text.plain, results):
            text.stylize("bold yellow", start, end)
        who = strip_control_chars(speaker(quote.message))
        grid.add_row(Text(f"{_NAMES.get(who, who)} {quote.message.number}"), text)
    if hit.remark:
        grid.add_row("", Text(strip_control_chars(hit.remark), "italic"))
    out.print(grid)
    out.print()


def table(*headings: str, right: Iterable[str] = ()) -> "Table":
    """Plain and quiet. The columns named in `right` hold numbers."""
    from rich.table import Table

    made = Table(box=None, header_style=f"bold {ACCENT}", pad_edge=False)
    for heading in headings:
        made.add_column(heading, justify="right" if heading in right else "left", no_wrap=True)
    return made


def show_list(conversations: Sequence[ConversationInfo]) -> None:
    rows = [
        [
            conversation.id,
            local_minute(conversation.ended),
            conversation.source,
            shorten(conversation.folder.name, 24),
            str(conversation.message_count),
            _titled(conversation),
        ]
        for conversation in conversations
    ]
    if not on_terminal():
        print_result("\n".join("\t".join(row) for row in rows))
        return
    made = table("Id", "Last active", "Source", "Project", "Msgs", "Title", right=["Msgs"])
    made.expand, made.columns[-1].ratio, made.columns[0].style = True, 1, "dim"
    for row in rows:
        made.add_row(*map(strip_control_chars, row))
    console().print(made)


def _titled(conversation: ConversationInfo) -> str:
    return shorten(" ".join([conversation.title, *(f"#{tag}" for tag in conversation.annotations.tags)]), 200)


def show_conversation(conversation: ConversationInfo, messages: Sequence[NumberedMessage]) -> None:
    header = f"{conversation_line(conversation, 200)} · {pluralize(conversation.message_count, 'message')}"
    if not on_terminal():
        print_result("\n\n".join([header, *(f"{message_label(message)} {message.text}" for message in messages)]))
        return
    os.environ.setdefault("LESS", "-FRX")  # Colours, and no pager for what fits on the screen.
    lines = _styled(header, messages)
    if sys.stdin.isatty():
        click.echo_via_pager(lines, color=None)
    else:
        click.echo("".join(lines), nl=False)


def _styled(header: str, messages: Iterable[NumberedMessage]) -> Iterator[str]:
    yield click.style(strip_control_chars(header), bold=True) + "\n"
    for message in messages:
        who = strip_control_chars(speaker(message))
        colour = _ROLE_COLOURS[message.role] if message.is_dialogue else "yellow"
        time = click.style(f"  {local_minute(message.time)}", dim=True) if message.time else ""
        yield f"\n{click.style(f'[{message.number}] {_NAMES.get(who, who)}', fg=colour, bold=True)}{time}\n"
        yield strip_control_chars(message.text) + "\n"
