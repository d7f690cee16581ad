import click

from chronicle.archive.filters import Filters
from chronicle.cli.output import say, say_json
from chronicle.cli.session import filter_options, json_option, limit_option, no_sync_option, reading, typed_text
from chronicle.insights.work.fixes import SHOWN_FIXES, fixes
from chronicle.render.work import fixes_answer, for_person, room_for
from chronicle.render.work_records import fixes_json
from chronicle.settings import Settings


@click.command("fix")
@click.argument("words", metavar="ERROR", nargs=-1, required=True)
@filter_options()
@limit_option(SHOWN_FIXES)
@json_option
@no_sync_option
@click.pass_obj
def command(
    settings: Settings, words: tuple[str, ...], filters: Filters, limit: int, as_json: bool, no_sync: bool
) -> None:
    """Show what mended this error before.

    ERROR is its message or all of the output. Give - to read it from stdin, as in: make 2>&1 | chronicle fix -
    """
    text = typed_text(words)
    with reading(settings, no_sync) as archive:
        found = fixes(archive, text, filters, limit)
    if as_json:
        say_json(fixes_json(found))
    else:
        say(for_person(fixes_answer(found), room_for(limit)))
