import sys
from collections import Counter
from collections.abc import Iterable

import click
from click.core import ParameterSource
from msgspec.structs import asdict, replace

from chronicle.archive.deleting import is_deleted
from chronicle.archive.filters import Filters
from chronicle.archive.naming import resolve_part
from chronicle.archive.reading import EVERYTHING, Archive
from chronicle.cli.output import note, progress_bar, say, say_json
from chronicle.cli.session import filter_options, json_option, no_sync_option, reading, sync_first, typed_text
from chronicle.errors import ChronicleError, UsageError
from chronicle.render.labels import counted
from chronicle.settings import Settings
from chronicle.text.dates import iso, local_day
from chronicle.text.splitter import shorten
from chronicle.upkeep import leftovers
from chronicle.upkeep.matching import Match
from chronicle.upkeep.prune import Selection, Target, plan, prune
from chronicle.upkeep.repair import damaged_copies

_LISTED = 10


@click.command("prune")
@click.argument("names", metavar="[ID]...", nargs=-1)
@click.option("--id", "more_names", metavar="ID", multiple=True, help="The same as an ID argument.")
@click.option("--match", metavar="TEXT", help="Exact text in any case, secrets included. `-` reads it from stdin.")
@click.option("--only-messages", is_flag=True, help="Remove just the messages that hold the --match text.")
@filter_options(without=("role",))
@click.option("--dry-run", is_flag=True, help="Show what would go, and delete nothing.")
@click.option("-y", "--yes", is_flag=True, help="Don't ask.")
@json_option
@no_sync_option
@click.pass_obj
def command(
    settings: Settings,
    names: tuple[str, ...],
    more_names: tuple[str, ...],
    match: str | None,
    only_messages: bool,
    filters: Filters,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    no_sync: bool,
) -> None:
    """Delete for good the conversations that meet all the conditions.

    With --since or --until, all of a conversation must lie in the range. One without times counts from when it
    was archived.
    """
    _refuse_empty_conditions()
    names += more_names
    selection = Selection(replace(filters, ids=names or None), None if match is None else _match(match), only_messages)
    sync_first(settings, no_sync, complete=True)
    if names:
        with reading(settings, no_sync=True) as archive:
            ids = tuple(_id_of(archive, name) for name in names)
        selection = replace(selection, filters=replace(filters, ids=ids))
    with progress_bar("Looking") as progress:
        targets = plan(settings, selection, progress)
    (note if as_json else say)(_plan_text(targets, only_messages))
    if not dry_run:
        if targets and not yes:
            _confirm()
        prune(settings, selection, targets)
        _say_what_remains(settings, selection, targets)
    if as_json:
        listed = [asdict(each) | {"ended": iso(each.ended)} for each in targets]
        say_json({"conversations": listed, "messages": sum(each.messages for each in targets), "dry_run": dry_run})
    elif targets:
        say("Dry run: nothing was deleted." if dry_run else "Deleted. No sync will bring it back.")


def _refuse_empty_conditions() -> None:
    """An unset shell variable must not widen what is deleted."""
    context = click.get_current_context()
    for name, value in context.params.items():
        is_typed = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if is_typed and isinstance(value, str) and not value.strip():
            raise UsageError(f"--{name} is empty. Give it a value, or leave it out.")


def _match(typed: str) -> Match:
    """`-` keeps a secret out of the shell's history."""
    if typed == "-" and sys.stdin.isatty():
        return Match(click.prompt("Text to match", hide_input=True, err=True))
    return Match(typed_text((typed,)).strip("\r\n"))


def _id_of(archive: Archive, name: str) -> str:
    if is_deleted(archive.db, name):
        return name  # So that a prune which was cut short can be run again.
    chat, part = resolve_part(archive, name)
    if part is not None:
        raise UsageError(f"A part can't be pruned alone. Name {chat.id}, or use --match with --only-messages.")
    return chat.id


def _plan_text(targets: list[Target], only_messages: bool) -> str:
    if not targets:
        return "No conversation matches."
    chats, messages = counted(len(targets), "conversation"), counted(sum(each.messages for each in targets), "message")
    lines = [
        f"To delete: {f'{messages} in {chats}' if only_messages else f'{chats} with {messages}'}.",
        f"Sources: {_tally(each.source for each in targets)}",
        f"Projects: {_tally(each.project or '(none)' for each in targets)}",
        *(f"  {each.id}  {local_day(each.ended)}  {shorten(each.title, 70)}" for each in targets[:_LISTED]),
    ]
    if len(targets) > _LISTED:
        lines.append(f"  and {len(targets) - _LISTED:,} more, which --dry-run --json lists")
    return "\n".join(lines)


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in Counter(names).most_common())


def _confirm() -> None:
    if not sys.stdin.isatty():
        raise ChronicleError("Nothing was deleted, since there is no terminal to ask on. Add --yes to delete.")
    if not click.confirm("Delete for good?", err=True):
        raise ChronicleError("Nothing was deleted.")


def _say_what_remains(settings: Settings, selection: Selection, targets: list[Target]) -> None:
    if targets:
        note("Prune doesn't reach other machines, the apps' own files or earlier backups.")
    for path in damaged_copies(settings):
        note(f"Nor does it reach {path}, which a repair kept. Delete that yourself.")
    if selection.only_messages:
        again = replace(selection, filters=Filters(ids=tuple(each.id for each in targets)))
        for each in plan(settings, again):
            note(f"The text is still in the folder, remote or id of {each.id}. Prune that conversation whole.")
    if selection.match and selection.filters == EVERYTHING:
        for path in leftovers.files_holding(settings, selection.match):
            note(f"The text is still in {path}, outside any archived message. Edit or delete that file.")
