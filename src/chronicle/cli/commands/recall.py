import click

from chronicle.archive.filters import Filters
from chronicle.cli.options import filter_options, json_option, limit_option, no_sync_option, reading, typed_text
from chronicle.cli.output import print_json, print_result
from chronicle.recall.blame import blame
from chronicle.recall.commands import commands
from chronicle.recall.fixes import SHOWN_FIXES, fixes
from chronicle.render.recall import (
    blame_answer,
    blame_json,
    commands_answer,
    commands_json,
    fixes_answer,
    fixes_json,
    for_person,
    room_for,
)
from chronicle.settings import Settings


@click.command("fix")
@click.argument("words", metavar="ERROR", nargs=-1, required=True)
@filter_options()
@limit_option(SHOWN_FIXES)
@json_option
@no_sync_option
@click.pass_obj
def fix_command(
    settings: Settings, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """Show what mended this error before.

    ERROR is its message or all of the output. Give - to read it from stdin, as in: make 2>&1 | chronicle fix -
    """
    text = typed_text(words)
    with reading(settings, no_sync) as archive:
        found = fixes(archive, text, filters, limit)
    if as_json:
        print_json(fixes_json(found))
    else:
        print_result(for_person(fixes_answer(found), room_for(limit)))


@click.command("commands")
@click.argument("words", metavar="[QUERY]", nargs=-1)
@filter_options(without=("role",))
@limit_option(10)
@json_option
@no_sync_option
@click.pass_obj
def commands_command(
    settings: Settings, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """List the commands that worked for a tool or a task.

    With no QUERY, list those of this project.
    """
    text = typed_text(words)
    with reading(settings, no_sync) as archive:
        found = commands(archive, text, filters, limit)
    if as_json:
        print_json(commands_json(found))
    else:
        print_result(for_person(commands_answer(found), room_for(limit)))


@click.command("blame")
@click.argument("words", metavar="PATH[:LINE]", nargs=-1, required=True)
@filter_options(without=("role", "file"))
@limit_option(10)
@json_option
@no_sync_option
@click.pass_obj
def blame_command(
    settings: Settings, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """Show the conversations that changed or read a file, or that wrote one of its lines."""
    text = typed_text(words)
    with reading(settings, no_sync) as archive:
        found = blame(archive, text, filters, limit)
    if as_json:
        print_json(blame_json(found))
    else:
        print_result(for_person(blame_answer(found), room_for(limit)))
