import click

from chronicle.archive.naming import part_of, resolve_part
from chronicle.cli.output import say_json
from chronicle.cli.session import json_option, no_sync_option, raw_option, reading
from chronicle.cli.views import show_conversation
from chronicle.render.records import conversation_json
from chronicle.settings import Settings


@click.command("show")
@click.argument("chat_id", metavar="ID")
@click.option("--all", "everything", is_flag=True, help="Add tool traffic, thinking, summaries and asides.")
@raw_option
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, chat_id: str, everything: bool, raw: bool, as_json: bool, no_sync: bool) -> None:
    """Print a conversation.

    ID is an id or its start, the app's own id, a title, ID__part_N, or `latest`.
    """
    with reading(settings, no_sync, raw) as archive:
        chat, part = resolve_part(archive, chat_id)
        entries = archive.dialogue(chat) if part is None else part_of(archive, chat, part)
        if everything:
            first = entries[0].turn if entries[0].turn > 1 else 0
            entries = list(archive.entries(chat, first, entries[-1].turn, bulk=True))
    if as_json:
        say_json(conversation_json(chat, entries))
    else:
        show_conversation(chat, entries)
