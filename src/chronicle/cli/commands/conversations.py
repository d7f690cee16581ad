from collections.abc import Sequence
from pathlib import Path

import click

from chronicle.archive.filters import Filters
from chronicle.archive.naming import part_dialogue, resolve, resolve_part
from chronicle.archive.reading import Archive
from chronicle.archive.statistics import Statistics, Total, statistics
from chronicle.cli.options import (
    filter_options,
    json_option,
    limit_option,
    no_sync_option,
    raw_option,
    reading,
    sync_first,
)
from chronicle.cli.output import (
    ACCENT,
    console,
    on_terminal,
    print_json,
    print_note,
    print_problems,
    print_result,
    progress_bar,
)
from chronicle.cli.views import show_conversation, show_list, table
from chronicle.errors import UsageError
from chronicle.files import write_atomically
from chronicle.model import ConversationInfo
from chronicle.render.conversation import annotations_json, annotations_text, conversation_markdown
from chronicle.render.json import conversation_json, list_json, statistics_json
from chronicle.render.search import where_it_looked
from chronicle.render.text import pluralize
from chronicle.saved.annotating import AnnotationUpdate, annotate
from chronicle.saved.files import safe_stem
from chronicle.settings import Settings
from chronicle.sources.exports import native
from chronicle.text.dates import local_day
from chronicle.text.encoding import dumps, strip_control_chars


@click.command("list")
@click.option(
    "--sort", type=click.Choice(["newest", "oldest"], case_sensitive=False), default="newest", help="The order."
)
@filter_options(without=("role",))
@limit_option(30)
@json_option
@no_sync_option
@click.pass_obj
def list_command(settings: Settings, sort: str, filters: Filters, limit: int, as_json: bool, no_sync: bool) -> None:
    """List conversations."""
    with reading(settings, no_sync) as archive:
        total = archive.count(filters)
        conversations = (
            archive.conversations(filters, limit)
            if sort == "newest"
            else archive.conversations(filters, limit, max(0, total - limit))[::-1]
        )
        places = "" if conversations else where_it_looked(archive)
    if as_json:
        print_json(list_json(conversations, total))
    elif conversations:
        show_list(conversations)
    if places or not (conversations or as_json):
        print_note(places or "No conversation matches these filters.")
    elif total > len(conversations) and not as_json:
        print_note(f"{len(conversations)} of {total:,} conversations. Use -n for more.")


@click.command("show")
@click.argument("chat_id", metavar="ID")
@click.option("--all", "everything", is_flag=True, help="Add tool traffic, thinking, summaries and asides.")
@raw_option
@json_option
@no_sync_option
@click.pass_obj
def show_command(settings: Settings, chat_id: str, everything: bool, raw: bool, as_json: bool, no_sync: bool) -> None:
    """Print a conversation.

    ID is an id or its start, the app's own id, a title, ID__part_N, or `latest`.
    """
    with reading(settings, no_sync, raw) as archive:
        conversation, part = resolve_part(archive, chat_id)
        messages = archive.dialogue(conversation) if part is None else part_dialogue(archive, conversation, part)
        if everything:
            first = messages[0].turn if messages[0].turn > 1 else 0
            messages = list(archive.messages(conversation, first, messages[-1].turn, bulk=True))
    if as_json:
        print_json(conversation_json(conversation, messages))
    else:
        show_conversation(conversation, messages)


Chosen = tuple[ConversationInfo, int | None]  # With the number of a part, if only that is wanted.


@click.command("export")
@click.argument("names", metavar="[ID]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Every message and detail, as JSON that `import` reads back.")
@raw_option
@click.option("--out", metavar="DIR", type=Path, help="Write one file for each conversation into this folder.")
@filter_options(without=("role",))
@no_sync_option
@click.pass_obj
def export_command(
    settings: Settings,
    names: tuple[str, ...],
    as_json: bool,
    raw: bool,
    out: Path | None,
    filters: Filters,
    no_sync: bool,
) -> None:
    """Write conversations as Markdown or JSON.

    With no ID, all that the filters select. `--json --raw` loses nothing.
    """
    sync_first(settings, no_sync, complete=True)
    with reading(settings, no_sync=True, raw=raw) as archive:
        chosen = [resolve_part(archive, name, filters) for name in names] or [
            (conversation, None) for conversation in archive.conversations(filters)
        ]
        if as_json and any(part is not None for _, part in chosen):
            raise UsageError("JSON holds whole conversations. Name the conversation, or export the part as Markdown.")
        if out:
            _write_files(archive, chosen, as_json, out.expanduser())
        elif as_json and len(names) != 1:
            _print_list(archive, chosen)
        else:
            for each in chosen:
                click.echo(_document(archive, each, as_json), nl=len(chosen) > 1)
    if not chosen:
        print_note("No conversation matches.")


def _document(archive: Archive, chosen: Chosen, as_json: bool) -> str:
    conversation, part = chosen
    if as_json:
        return dumps(native.as_json(archive.conversation(conversation)), indent=2) + "\n"
    return conversation_markdown(
        conversation, archive.dialogue(conversation) if part is None else part_dialogue(archive, conversation, part)
    )


def _print_list(archive: Archive, chosen: Sequence[Chosen]) -> None:
    """One at a time, since all of them may not fit in memory."""
    click.echo("[")
    for place, each in enumerate(chosen):
        click.echo(("," if place else "") + _document(archive, each, as_json=True), nl=False)
    click.echo("]")


def _write_files(archive: Archive, chosen: Sequence[Chosen], as_json: bool, folder: Path) -> None:
    with progress_bar("Exporting") as progress:
        for done, (conversation, part) in enumerate(chosen, start=1):
            name = f"{safe_stem(conversation.title)}_{conversation.id}{f'__part_{part}' if part else ''}"
            document = _document(archive, (conversation, part), as_json)
            write_atomically(folder / f"{name}.{'json' if as_json else 'md'}", document.encode())
            if progress:
                progress(done, len(chosen))
    print_result(f"Exported {pluralize(len(chosen), 'conversation')} to {folder}.")


_BAR_WIDTH = 30


@click.command("stats")
@filter_options(without=("role",))
@json_option
@no_sync_option
@click.pass_obj
def stats_command(settings: Settings, filters: Filters, as_json: bool, no_sync: bool) -> None:
    """Show activity over time, and totals per project and source."""
    with reading(settings, no_sync) as archive:
        found, places = statistics(archive, filters), where_it_looked(archive)
    if as_json:
        print_json(statistics_json(found))
        return
    print_result(_headline(found))
    hosts = found.hosts if len(found.hosts) > 1 else []
    sections = {found.period.title(): found.activity, "Project": found.projects, "Source": found.sources, "Host": hosts}
    for heading, totals in sections.items():
        if totals:
            _show_totals(heading, totals)
    print_problems(problem for problem in found.problems if problem not in settings.problems)
    if places:
        print_note(places)


def _headline(found: Statistics) -> str:
    span = f", {local_day(found.first)} to {local_day(found.last)}" if found.first else ""
    totals = f"{pluralize(found.conversations, 'conversation')}, {pluralize(found.messages, 'message')}{span}."
    problems = f" {pluralize(len(found.problems), 'problem')}." if found.problems else ""
    return f"{totals} Archive: {found.archive_bytes / 1e6:,.1f} MB.{problems}"


def _show_totals(heading: str, totals: list[Total]) -> None:
    if not on_terminal():
        rows = (f"{total.name}\t{total.conversations}\t{total.messages}" for total in totals)
        print_result("\n".join(["", f"{heading}\tConversations\tMessages", *rows]))
        return
    made = table(heading, "Conversations", "Messages", "", right=["Conversations", "Messages"])
    made.columns[0].min_width, made.columns[-1].style = 16, ACCENT
    most = max(total.messages for total in totals)
    for total in totals:
        bar = "▇" * -(-_BAR_WIDTH * total.messages // most)
        made.add_row(strip_control_chars(total.name), f"{total.conversations:,}", f"{total.messages:,}", bar)
    console().print()
    console().print(made)


@click.command("tag")
@click.argument("chat_id", metavar="ID")
@click.argument("tags", metavar="[TAG]...", nargs=-1)
@click.option("--remove", is_flag=True, help="Remove these tags.")
@click.option("--set", "replace_all", is_flag=True, help="Keep only these tags; with none, clear them.")
@click.option("--title", help='A new title; "" restores the original.')
@click.option("--type", "kind", help='A type, such as bug or design; "" removes it.')
@click.option("--note", default="", help="Why; kept with the change.")
@json_option
@no_sync_option
@click.pass_obj
def tag_command(
    settings: Settings,
    chat_id: str,
    tags: tuple[str, ...],
    remove: bool,
    replace_all: bool,
    title: str | None,
    kind: str | None,
    note: str,
    as_json: bool,
    no_sync: bool,
) -> None:
    """Tag, retitle or type a conversation. With only an ID, show its tags and every change."""
    if remove and (replace_all or not tags):
        raise UsageError("--remove takes the tags to remove, and can't go with --set. Nothing was changed.")
    edit = AnnotationUpdate(
        add_tags=() if remove or replace_all else tags,
        remove_tags=tags if remove else (),
        tags=tags if replace_all else None,
        title=title,
        type=kind,
        note=note,
    )
    with reading(settings, no_sync) as archive:
        conversation = resolve(archive, chat_id)
    known = 0
    if edit != AnnotationUpdate(note=note):
        known = len(conversation.annotations.changes)
        annotate(settings, conversation.id, edit)
        with reading(settings, no_sync=True) as archive:
            conversation = resolve(archive, conversation.id)
    if as_json:
        print_json(annotations_json(conversation))
    else:
        print_result(annotations_text(conversation, conversation.annotations.changes[known:]))
