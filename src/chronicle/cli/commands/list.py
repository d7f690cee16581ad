import click

from chronicle.archive.filters import Filters
from chronicle.cli.output import note, say_json
from chronicle.cli.session import filter_options, json_option, limit_option, no_sync_option, reading
from chronicle.cli.views import show_list
from chronicle.render.records import list_json
from chronicle.render.results import where_it_looked
from chronicle.settings import Settings


@click.command("list")
@click.option(
    "--sort", type=click.Choice(["newest", "oldest"], case_sensitive=False), default="newest", help="The order."
)
@filter_options(without=("role",))
@limit_option(30)
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, sort: str, filters: Filters, limit: int, as_json: bool, no_sync: bool) -> None:
    """List conversations."""
    with reading(settings, no_sync) as archive:
        total = archive.count(filters)
        chats = (
            archive.chats(filters, limit)
            if sort == "newest"
            else archive.chats(filters, limit, max(0, total - limit))[::-1]
        )
        places = "" if chats else where_it_looked(archive)
    if as_json:
        say_json(list_json(chats, total))
    elif chats:
        show_list(chats)
    if places or not (chats or as_json):
        note(places or "No conversation matches these filters.")
    elif total > len(chats) and not as_json:
        note(f"{len(chats)} of {total:,} conversations. Use -n for more.")
