import click

from chronicle.archive.naming import resolve
from chronicle.cli.output import say, say_json
from chronicle.cli.session import json_option, no_sync_option, reading
from chronicle.errors import UsageError
from chronicle.render.annotations import annotations_json, annotations_text
from chronicle.saved.annotating import Edit, annotate
from chronicle.settings import Settings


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
def command(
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
    edit = Edit(
        add_tags=() if remove or replace_all else tags,
        remove_tags=tags if remove else (),
        tags=tags if replace_all else None,
        title=title,
        type=kind,
        note=note,
    )
    with reading(settings, no_sync) as archive:
        chat = resolve(archive, chat_id)
    known = 0
    if edit != Edit(note=note):
        known = len(chat.annotations.changes)
        annotate(settings, chat.id, edit)
        with reading(settings, no_sync=True) as archive:
            chat = resolve(archive, chat.id)
    if as_json:
        say_json(annotations_json(chat))
    else:
        say(annotations_text(chat, chat.annotations.changes[known:]))
