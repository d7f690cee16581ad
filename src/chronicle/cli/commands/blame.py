import click

from chronicle.archive.filters import Filters
from chronicle.cli.output import say, say_json
from chronicle.cli.session import filter_options, json_option, limit_option, no_sync_option, reading, typed_text
from chronicle.insights.work.blame import blame
from chronicle.render.work import blame_answer, for_person, room_for
from chronicle.render.work_records import blame_json
from chronicle.settings import Settings


@click.command("blame")
@click.argument("words", metavar="PATH[:LINE]", nargs=-1, required=True)
@filter_options(without=("role", "file"))
@limit_option(10)
@json_option
@no_sync_option
@click.pass_obj
def command(
    settings: Settings, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """Show the conversations that changed or read a file, or that wrote one of its lines."""
    text = typed_text(words)
    with reading(settings, no_sync) as archive:
        found = blame(archive, text, filters, limit)
    if as_json:
        say_json(blame_json(found))
    else:
        say(for_person(blame_answer(found), room_for(limit)))
