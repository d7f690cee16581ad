import click

from chronicle.archive.filters import Filters
from chronicle.cli.output import say, say_json
from chronicle.cli.session import filter_options, json_option, limit_option, no_sync_option, reading, typed_text
from chronicle.insights.work.commands import commands
from chronicle.render.work import commands_answer, for_person, room_for
from chronicle.render.work_records import commands_json
from chronicle.settings import Settings


@click.command("commands")
@click.argument("words", metavar="[QUERY]", nargs=-1)
@filter_options(without=("role",))
@limit_option(10)
@json_option
@no_sync_option
@click.pass_obj
def command(
    settings: Settings, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """List the commands that worked for a tool or a task.

    With no QUERY, list those of this project.
    """
    text = typed_text(words)
    with reading(settings, no_sync) as archive:
        found = commands(archive, text, filters, limit)
    if as_json:
        say_json(commands_json(found))
    else:
        say(for_person(commands_answer(found), room_for(limit)))
