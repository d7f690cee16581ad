import click

from chronicle.archive.naming import resolve
from chronicle.cli.output import note, say, say_json
from chronicle.cli.session import json_option, no_sync_option, reading
from chronicle.render.records import chat_json
from chronicle.render.resume import can_resume, resume_command
from chronicle.settings import Settings


@click.command("resume")
@click.argument("chat_id", metavar="ID", default="latest")
@json_option
@no_sync_option
@click.pass_obj
def command(settings: Settings, chat_id: str, as_json: bool, no_sync: bool) -> None:
    """Print the command that reopens a conversation in its own app."""
    with reading(settings, no_sync) as archive:
        chat = resolve(archive, chat_id)
    line = resume_command(chat) if can_resume(chat) else None
    if as_json:
        say_json(chat_json(chat) | {"command": line})
    elif line:
        say(line)
    else:
        note(f"{chat.source} can't reopen this conversation. Read it with: chronicle show {chat.id}")
