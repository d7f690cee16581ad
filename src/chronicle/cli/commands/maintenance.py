"""What `doctor` found, for a person."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import click
import msgspec
from click.core import ParameterSource
from msgspec.structs import asdict, replace

from chronicle import __version__
from chronicle.archive.filters import NO_FILTERS, Filters
from chronicle.archive.naming import resolve_part
from chronicle.archive.reading import Archive
from chronicle.cli.options import filter_options, json_option, no_sync_option, reading, sync_first, typed_text
from chronicle.cli.output import print_json, print_note, print_result, progress_bar
from chronicle.errors import ChronicleError, UsageError
from chronicle.maintenance.backup import back_up
from chronicle.maintenance.doctor import Diagnosis, SourceState, Topic, diagnose
from chronicle.maintenance.prune import Match, PruneSelection, Target, files_holding, plan, prune
from chronicle.maintenance.repair import RECOVERED, Salvage, damaged_copies, repair
from chronicle.render.text import pluralize
from chronicle.settings import Settings
from chronicle.text.dates import iso, local_day
from chronicle.text.encoding import strip_control_chars
from chronicle.text.splitter import shorten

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
def prune_command(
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
    selection = PruneSelection(
        replace(filters, ids=names or None), None if match is None else _match(match), only_messages
    )
    sync_first(settings, no_sync, complete=True)
    if names:
        with reading(settings, no_sync=True) as archive:
            ids = tuple(_id_of(archive, name) for name in names)
        selection = replace(selection, filters=replace(filters, ids=ids))
    with progress_bar("Looking") as progress:
        targets = plan(settings, selection, progress)
    (print_note if as_json else print_result)(_plan_text(targets, only_messages))
    if not dry_run:
        if targets and not yes:
            _confirm()
        prune(settings, selection, targets)
        _say_what_remains(settings, selection, targets)
    if as_json:
        listed = [asdict(each) | {"ended": iso(each.ended)} for each in targets]
        print_json({"conversations": listed, "messages": sum(each.messages for each in targets), "dry_run": dry_run})
    elif targets:
        print_result("Dry run: nothing was deleted." if dry_run else "Deleted. No sync will bring it back.")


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
    if archive.is_deleted(name):
        return name  # So that a prune which was cut short can be run again.
    conversation, part = resolve_part(archive, name)
    if part is not None:
        raise UsageError(f"A part can't be pruned alone. Name {conversation.id}, or use --match with --only-messages.")
    return conversation.id


def _plan_text(targets: list[Target], only_messages: bool) -> str:
    if not targets:
        return "No conversation matches."
    conversations, messages = (
        pluralize(len(targets), "conversation"),
        pluralize(sum(each.messages for each in targets), "message"),
    )
    lines = [
        f"To delete: {f'{messages} in {conversations}' if only_messages else f'{conversations} with {messages}'}.",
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


def _say_what_remains(settings: Settings, selection: PruneSelection, targets: list[Target]) -> None:
    if targets:
        print_note("Prune doesn't reach other machines, the apps' own files or earlier backups.")
    for path in damaged_copies(settings):
        print_note(f"Nor does it reach {path}, which a repair kept. Delete that yourself.")
    if selection.only_messages:
        again = replace(selection, filters=Filters(ids=tuple(each.id for each in targets)))
        for each in plan(settings, again):
            print_note(f"The text is still in the folder, remote or id of {each.id}. Prune that conversation whole.")
    if selection.match and selection.filters == NO_FILTERS:
        for path in files_holding(settings, selection.match):
            print_note(f"The text is still in {path}, outside any archived message. Edit or delete that file.")


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@json_option
@no_sync_option
@click.pass_obj
def backup_command(settings: Settings, file: Path, as_json: bool, no_sync: bool) -> None:
    """Copy the archive, saved chats, receipts, notes and settings into one zip.

    Servers may keep running. `chronicle import FILE` restores it, here or on another machine.
    """
    sync_first(settings, no_sync, complete=True)
    written = back_up(settings, file.expanduser().absolute())
    if as_json:
        print_json(asdict(written) | {"path": str(written.path)})
        return
    contents = f"{pluralize(written.conversations, 'conversation')} and {pluralize(written.files, 'file')}"
    print_result(f"Backed up {contents} to {written.path} ({max(written.size / 1e6, 0.1):,.1f} MB).")
    print_note("It holds secrets unmasked and is not encrypted, so keep it safe.")


@click.command("doctor")
@click.option("--repair", "mend", is_flag=True, help="Rebuild the index, and salvage a damaged archive.")
@json_option
@no_sync_option
@click.pass_obj
def doctor_command(settings: Settings, mend: bool, as_json: bool, no_sync: bool) -> None:
    """Check the archive, the sources and each client's entry.

    Exits 1 if something doesn't work. A file that can't be read is only a warning.
    """
    salvage = None
    if mend:
        with progress_bar("Salvaging") as progress:
            salvage = repair(settings, progress)
        print_note(salvage_text(salvage) if salvage else "Rebuilt the search index.")
        settings = settings.reloaded()
    with progress_bar("Indexing") as progress:
        diagnosis = diagnose(settings, not no_sync, progress)
    if as_json:
        print_json(_as_json(settings, diagnosis, salvage))
    else:
        show_diagnosis(settings, diagnosis)
    if not diagnosis.is_healthy:
        raise click.exceptions.Exit(1)


def _as_json(settings: Settings, diagnosis: Diagnosis, salvage: Salvage | None) -> object:
    record = {"version": __version__, "healthy": diagnosis.is_healthy, "archive": settings.archive_file}
    record |= msgspec.structs.asdict(diagnosis) | {"salvage": salvage}
    record["sources"] = [msgspec.structs.asdict(each) | {"last": iso(each.last)} for each in diagnosis.sources]
    return msgspec.to_builtins(record, enc_hook=Path.__str__)


_MOST_FINDINGS = 20
_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def show_diagnosis(settings: Settings, diagnosis: Diagnosis) -> None:
    click.echo(f"Chronicle {__version__}")
    sound: dict[Topic, list[str]] = {"archive": [], "settings": [], "sources": [], "clients": []}
    if diagnosis.integrity == "ok":
        size = settings.archive_file.stat().st_size / 1e6
        sound["archive"].append(f"{settings.archive_file}: {size:,.1f} MB, passes the integrity check")
        sound["sources"] += map(_source_line, diagnosis.sources)
    if not any(each.topic == "settings" for each in diagnosis.findings):
        sound["settings"].append(str(settings.options_file) if settings.options_file.exists() else "The defaults")
    for client in diagnosis.clients:
        if client.state == "works":
            sound["clients"].append(f"{client.label}: {client.detail}{' Hooks are on.' if client.hooks else ''}")
    for topic, lines in sound.items():
        _show_section(diagnosis, topic, lines)
    errors = sum(each.severity == "error" for each in diagnosis.findings)
    tally = f"{pluralize(errors, 'error')}, {pluralize(len(diagnosis.findings) - errors, 'warning')}."
    click.echo(f"\n{tally if diagnosis.findings else 'All is well.'}")


def salvage_text(salvage: Salvage) -> str:
    losses = (
        (salvage.incomplete, "of them lost some messages or tool output."),
        (
            salvage.unplaced,
            f"of them lost their folder. Unless a sync finds it, see `chronicle list --project {RECOVERED}`.",
        ),
        (salvage.unreadable, "more could not be read."),
    )
    lines = [
        f"Salvaged {pluralize(salvage.conversations, 'conversation')}. The damaged file is kept as {salvage.kept_as}.",
        *(f"{count:,} {what}" for count, what in losses if count),
        "A sync reads again what the apps still have, and `chronicle import BACKUP` adds what a backup has.",
    ]
    return "\n".join(lines)


def _show_section(diagnosis: Diagnosis, topic: Topic, sound: list[str]) -> None:
    findings = [each for each in diagnosis.findings if each.topic == topic]
    click.echo(f"\n{click.style(topic.title(), bold=True)}")
    for line in sound:
        _show_line("ok", line)
    for each in findings[:_MOST_FINDINGS]:
        _show_line(each.severity, each.detail if each.subject in each.detail else f"{each.subject}: {each.detail}")
        _show_line("", each.mend)
    if len(findings) > _MOST_FINDINGS:
        _show_line("", f"and {len(findings) - _MOST_FINDINGS:,} more, which --json lists")
    if not sound and not findings:
        _show_line("", "Not checked." if topic == "sources" and diagnosis.integrity != "ok" else "None found.")


def _show_line(mark: str, text: str) -> None:
    click.echo(f"  {click.style(f'{mark:<8}', fg=_COLOURS.get(mark))}{strip_control_chars(text)}")


def _source_line(source: SourceState) -> str:
    facts = [pluralize(source.conversations, "conversation"), pluralize(source.messages, "message")]
    facts += [f"the last on {local_day(source.last)}"] if source.last else []
    facts += (
        [f"{pluralize(len({each.path for each in source.unread}), 'file')} not fully read"] if source.unread else []
    )
    facts += ["excluded in the settings"] if source.excluded else []
    return f"{source.name}: {', '.join(facts)}"
